"""The manual's code runs, and the notebooks are stored as a reader should see them."""

import json
import re
import textwrap
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm
import pytensor
import pytest
from pymc.testing import mock_sample

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def prior_draws(*args, **kwargs):
    return mock_sample(**kwargs | {"draws": 100, "chains": 2, "random_seed": 0})


@pytest.mark.filterwarnings("error::pmhist.DataUsedTwiceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_runs(page, tmp_path, monkeypatch, request):
    request.addfinalizer(partial(plt.close, "all"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pm, "sample", prior_draws)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        for block in BLOCK.finditer(text):
            # The padding makes a traceback point at the page's own line.
            code = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
            exec(compile(code, page, "exec"), namespace)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_is_stored_with_clean_outputs(path):
    cells = [c for c in json.loads(path.read_text("utf-8"))["cells"] if c["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
