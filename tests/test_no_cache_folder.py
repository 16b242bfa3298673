import os
import subprocess
import sys

PROGRAM = """
import numba, pmhist
from pmhist.laws.joint import kernels
assert pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1).pdf(0.5) == 0.25
try:
    numba.njit(cache=True)(kernels.plain)
except RuntimeError:
    print("no cache")
"""


def test_kernels_compile_when_no_folder_can_hold_a_cache(tmp_path):
    # Permissions do not bind root, so Numba gets one place to look, and that is under a file.
    (tmp_path / "file").touch()
    settings = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=os.environ | settings, capture_output=True, text=True
    )
    assert run.stdout == "no cache\n", run.stderr
