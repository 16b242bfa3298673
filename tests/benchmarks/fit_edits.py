"""Move each constant of the fitters down and up, or take out each special case, and refit.

Usage: python -m tests.benchmarks.fit_edits {constants,special-cases} [PART_OF_A_PATH ...]

Both are found in the source, so none can be left off a list. Changes are in per cent: of the L1
error or, on real frames, of the likelihood of a held-out row. A special case that is worth under 2%
on every set goes on to the tests of hard input.

Numba freezes constants into its kernels, so each trial edits a copy of the project and runs there.
"""

import argparse
import ast
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import pmhist

from . import fit_cases
from .frame_sweep import first_splits
from .multivariate_targets import targets

ROOT = Path(__file__).parents[2]
FOLDERS = "fitting/univariate", "sample/ties", "fitting/joint"
FACTORS = 0.7, 1.4
LEAST_GAIN = 2
HARD_TESTS = {
    False: ("tests/sample/test_ties.py", "tests/fitting", "-k", "not multivariate"),
    True: (
        "tests/fitting",
        "tests/distributions/test_prior_from.py",
        "-k",
        "multivariate or prior",
    ),
}
TRIAL = "from tests.benchmarks.fit_edits import trial; trial()"


def is_tuned(node, parents):
    """Not an index, a power, a tolerance, or an unnamed number as plain as one or a half."""
    if not (isinstance(node, ast.Constant) and type(node.value) in (int, float)):
        return False
    parent = parents[node]
    while isinstance(parent, ast.Tuple | ast.List | ast.Slice | ast.UnaryOp):
        parent = parents[parent]
    is_power = isinstance(getattr(parent, "op", None), ast.Pow) and type(node.value) is int
    is_named = isinstance(parents.get(parent), ast.Module)
    is_plain = (
        node.value in ((0, 1) if is_named else (0, 0.5, 1, 2)) or not 1e-3 <= node.value < 1e5
    )
    return not (is_plain or is_power or isinstance(parent, ast.Subscript))


def is_special_case(node, parents):
    """A branch that raises nothing and has no alternative, or a correction to a result so far."""
    if isinstance(node, ast.If):
        return not node.orelse and not any(isinstance(n, ast.Raise) for n in ast.walk(node))
    if not (isinstance(node, ast.Assign | ast.AugAssign) and hasattr(parents[node], "args")):
        return False
    if isinstance(node, ast.AugAssign) or isinstance(node.targets[0], ast.Subscript):
        return True
    read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
    return getattr(node.targets[0], "id", None) in read


def edits(source, kind):
    """The line and text of each constant or special case, and the sources to try in its place."""
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    is_chosen = is_tuned if kind == "constants" else is_special_case
    for node in sorted((n for n in parents if is_chosen(n, parents)), key=lambda n: n.lineno):
        before = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + "".join(
            lines[node.end_lineno :]
        )
        others = ["pass"]
        if kind == "constants":
            others = [type(node.value)(node.value * factor) for factor in FACTORS]
        text = ast.unparse(node).splitlines()[0][:60]
        yield node.lineno, text, [f"{before}{other}{after}" for other in others]


def one_column_cases(seed):
    """A sample of each density; some also censored, in brackets, or fed in two chunks."""
    first = {case[:2]: case for case in fit_cases.cases(seed)}
    for label, _, x, *truth in first.values():
        yield label, [x], *truth
        if label == "Unseen shapes 1,000":
            limits = np.random.default_rng(seed).permutation(x) + np.std(x) / 2
            events = pmhist.Intervals.from_events(np.minimum(x, limits), x < limits)
            yield "Censored", [events], *truth
            yield "Brackets", [np.histogram(x, 12)], *truth
            yield "Updated", np.split(x, [300]), *truth


def joint_cases(seed):
    rng = np.random.default_rng(seed)
    for dim in 2, 5:
        for name, target in targets(dim).items():
            yield f"{dim} columns", [target.sample(1500, rng)], dim, name
    for rows, held_out in first_splits(20):
        yield "Real frames", [rows], held_out, None


def log_error(label, chunks, *truth):
    if label.endswith("columns"):
        target = targets(truth[0])[truth[1]]
        return np.log(target.l1(pmhist.fit(chunks[0], bounds=target.bounds).logpdf))
    density = pmhist.fit(chunks[0])
    for chunk in chunks[1:]:
        density = density.update(chunk)
    if label == "Real frames":
        return -density.logpdf(truth[0]).mean()
    return np.log(np.abs(np.diff(density.cdf(truth[0]), prepend=0, append=1) - truth[1]).sum())


def trial():
    """In the edited copy: the mean log error of each set, and then the log of the time taken."""
    warnings.simplefilter("ignore")
    cases = pickle.load(sys.stdin.buffer)
    log_error(*cases[0])  # It compiles the kernels.
    start, labels = time.process_time(), [case[0] for case in cases]
    errors = np.array([log_error(*case) for case in cases])
    means = [errors[np.equal(labels, label)].mean() for label in dict.fromkeys(labels)]
    pickle.dump(np.append(means, np.log(time.process_time() - start)), sys.stdout.buffer)


def run(folder, *arguments, given=None):
    """Python in the copy. If it hangs, that is a failure."""
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": ""}, "capture_output": True}
    try:
        return subprocess.run([sys.executable, *arguments], input=given, timeout=300, **options)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(arguments, 1, b"", b"")


def rewrite(file, source):
    """Numba's cache misses a change to a constant that a kernel imports from a neighbour."""
    file.write_text(source)
    for other in file.parent.glob("*.py"):
        if re.search(rf"\.{file.stem} import \(?\s*[A-Z_]{{4}}", other.read_text()):
            other.touch()


def study(folder, files, kind, seed):
    """Print a line for each edit of these files, which all serve one column or all several."""
    is_joint = files[0].parent.name == "joint"
    cases = list((joint_cases if is_joint else one_column_cases)(seed))
    labels, given = list(dict.fromkeys(case[0] for case in cases)), pickle.dumps(cases)
    present = pickle.loads(run(folder, "-c", TRIAL, given=given).stdout)
    tests = "-m", "pytest", "-qx", *HARD_TESTS[is_joint]
    if kind == "special-cases":
        run(folder, *tests).check_returncode()

    def verdict():
        if not (printed := run(folder, "-c", TRIAL, given=given).stdout):
            return "fails"
        *changes, slowing = np.nan_to_num(100 * np.expm1(pickle.loads(printed) - present), nan=999)
        worst = int(np.argmax(changes))
        words = f"mean {np.mean(changes):+.1f}, worst {changes[worst]:+.1f} ({labels[worst]})"
        if kind == "constants" or changes[worst] >= LEAST_GAIN:
            return words
        words += f", time {slowing:+.0f}"
        if not (report := run(folder, *tests)).returncode:
            return f"{words}, spare"
        failed = re.findall(r"^(?:FAILED|ERROR) (\S+)", report.stdout.decode(), re.MULTILINE)
        return f"{words}, needed by {failed[0] if failed else 'the tests'}"

    for file in files:
        source = file.read_text()
        for line, text, others in edits(source, kind):
            verdicts = []
            for other in others:
                rewrite(file, other)
                verdicts.append(verdict())
            print(f"{file.parent.name}/{file.name}:{line}", text, *verdicts, sep=" | ", flush=True)
        rewrite(file, source)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["constants", "special-cases"])
    parser.add_argument("paths", nargs="*", default=[""])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in "pmhist", "tests":
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "pyproject.toml", folder)
        for part in FOLDERS:
            files = sorted(Path(folder, "pmhist", part).glob("*.py"))
            if files := [file for file in files if any(p in str(file) for p in args.paths)]:
                study(folder, files, args.kind, args.seed)


if __name__ == "__main__":
    main()
