import inspect
import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pmhist
from pmhist.loading import BUILDERS
from pmhist.storage.records import decode, encode
from pmhist.storage.schemas import SCHEMAS
from tests.storage.saved.make import FOLDER, kinds, probe

ROWS = np.random.default_rng(0).uniform(0.2, 0.9, 300)
FIXTURES = sorted(FOLDER.glob("version*/*.pmhist"))


@pytest.fixture(scope="module")
def densities():
    return kinds()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "density.pmhist"


def reloaded(density, path):
    density.save(path)
    return pmhist.load(path)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit_manifest(path, old, new):
    contents = members(path)
    assert old in contents["manifest.json"]
    contents["manifest.json"] = contents["manifest.json"].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def records_in(path):
    return set(re.findall(r'"record": "(.+)"', members(path)["manifest.json"].decode()))


@pytest.mark.filterwarnings("ignore:The sample has a point mass")
@pytest.mark.filterwarnings("ignore:This density is its reference alone")
def test_every_kind_reloads_to_identical_values(densities, path):
    for name, density in densities.items():
        again = reloaded(density, path)
        assert type(again) is type(density)
        # PyMC prints a parameter that it derived as "<constant>"; the file holds its value.
        assert repr(again) == repr(density).replace("<constant>", "0.5")
        draws = density.rvs(50, rng=1)
        np.testing.assert_array_equal(again.rvs(50, rng=1), draws, name)
        np.testing.assert_array_equal(again.logpdf(draws), density.logpdf(draws), name)
        if density.tally.total:
            np.testing.assert_array_equal(probe(again.update(draws)), probe(density.update(draws)))
        if density.selection:
            pd.testing.assert_frame_equal(again.selection.table, density.selection.table)
            assert repr(again.selection) == repr(density.selection)


@pytest.mark.filterwarnings("ignore:This density is its reference alone")
@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_files_of_every_version_still_load(file):
    expected = json.loads((file.parent / "values.json").read_text())[file.stem]
    density = pmhist.load(file)
    np.testing.assert_allclose(probe(density), expected, rtol=1e-9)
    if rows := density.tally.total:
        assert density.update(density.rvs(50, rng=0)).tally.total == pytest.approx(rows + 50)


@pytest.mark.parametrize("file", sorted(FOLDER.glob("version*/fit.pmhist")))
def test_files_of_every_version_recognise_their_sample(file):
    assert pmhist.load(file).was_estimated_from(np.random.default_rng(0).gamma(3, 0.5, 400))


@pytest.mark.parametrize("name", ["fit", "joint_fit"])
def test_the_reference_of_a_fit_is_saved_without_its_sketch(name, path):
    density = pmhist.load(FOLDER / "version3" / f"{name}.pmhist")
    np.testing.assert_array_equal(probe(reloaded(density.reference, path)), probe(density))
    assert not records_in(path) & {"sketch", "joint fit tally"}


def test_the_stored_files_hold_every_record():
    assert set().union(*map(records_in, FIXTURES)) == set(SCHEMAS) == set(BUILDERS)


def test_the_manual_lists_every_record_with_its_fields():
    page = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text()
    rows = re.findall(r"^\| `([a-z ]+)` \| (`.*?) \|", page, re.MULTILINE)
    listed = {name: re.findall(r"`(\w+)`", fields) for name, fields in rows if name in SCHEMAS}
    assert listed == {name: list(schema.fields) for name, schema in SCHEMAS.items()}


def test_every_tally_and_law_can_be_stored():
    from pmhist.density.base import Tally
    from pmhist.laws.base import Law

    def descendants(cls):
        return {cls, *(below for child in cls.__subclasses__() for below in descendants(child))}

    for cls in descendants(Law) | descendants(Tally):
        # A law that a distribution derives for its own likelihood is never part of a density.
        is_own = cls.__module__.startswith("pmhist.") and ".distributions." not in cls.__module__
        if is_own and not inspect.isabstract(cls):
            assert vars(cls).get("record") in BUILDERS, cls


def test_a_pruned_selection_keeps_its_whole_table(path):
    chosen = pmhist.select(ROWS, references=[stats.uniform(), stats.norm()], cells=range(1, 40))
    again = reloaded(chosen.density, path).selection
    pd.testing.assert_frame_equal(again.table, chosen.table)
    assert again.bound() == chosen.bound()


def test_names_and_the_memory_of_the_sample_survive(path):
    again = reloaded(pmhist.fit(pd.Series(ROWS, name='Δ "t" <b>')), path)
    assert again.names == ('Δ "t" <b>',)
    assert again.was_estimated_from(ROWS)


@pytest.mark.parametrize("columns", [1, 2])
def test_no_row_is_stored(columns, path):
    rows = np.random.default_rng(1).standard_t(3, (500, columns))
    rows[0] = 1e6 * rows[1]
    for density in pmhist.fit(rows), pmhist.rash(rows, smooth=True):
        density.save(path)
        stored = b"".join(members(path).values())
        found = [x for x in rows.flat if x.tobytes() in stored or str(x).encode() in stored]
        # A joint reference is centred on the columns' medians.
        medians = np.sort(rows, axis=0)[248:252].ravel() if columns > 1 else []
        assert set(found) <= set(medians)


@pytest.mark.parametrize(
    "reference",
    [
        stats.t(4, loc=np.float32(0.5), scale=2),
        stats.truncnorm(a=0, b=np.inf),
        stats.rv_histogram(([1, 4, 2], [0, 0.3, 0.5, 1]), density=False),
        stats.rv_histogram(np.histogram(ROWS, 5, (0, 1)))(loc=-0.1, scale=1.2),
        stats.Normal(),
        stats.Normal(mu=0.5, sigma=0.3),
        stats.Mixture([stats.Uniform(a=0, b=1), 0.1 * stats.Normal() + 0.5], weights=[0.3, 0.7]),
        stats.truncate(stats.Normal(mu=0.2, sigma=1), 0, 2),
        stats.exp(stats.Normal()),
        stats.abs(stats.Normal()),
        stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=4),
        stats.make_distribution(stats.gamma)(a=2.5),
        pm.StudentT.dist(4, mu=0.5, sigma=0.2),
        pm.Exponential.dist(3),
        pm.Kumaraswamy.dist(2, 3),
        pm.TruncatedNormal.dist(0, 1, lower=0),
    ],
)
def test_named_references_are_stored(reference, path):
    density = pmhist.modified_histogram(ROWS, reference, 5, smooth=True)
    again = reloaded(density, path)
    np.testing.assert_array_equal(again.logpdf(ROWS), density.logpdf(ROWS))
    np.testing.assert_array_equal(again.cdf(ROWS), density.cdf(ROWS))


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x

    def _cdf(self, x):
        return x * x


@pytest.mark.parametrize(
    "reference",
    [
        Ramp(a=0, b=1)(),
        Ramp(a=0, b=1, name="uniform")(),
        stats.Uniform(a=0.1, b=1) ** 2,
        pm.Truncated.dist(pm.Laplace.dist(0, 1), lower=0),
    ],
)
def test_other_references_are_refused_before_anything_is_written(reference, path):
    with pytest.raises(TypeError, match="cannot be stored"):
        pmhist.modified_histogram(ROWS, reference, 3).save(path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    pmhist.histogram(ROWS, 0.1).save(path)
    before = path.read_bytes()

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        pmhist.histogram(ROWS, 0.2).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_links_and_permissions(path):
    pmhist.histogram(ROWS, 0.1).save(path)
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    pmhist.histogram(ROWS, 0.2).save(str(link))
    assert (pmhist.load(path).width, path.stat().st_mode & 0o777) == (0.2, 0o600)


def test_missing_places_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no directory"):
        pmhist.histogram(ROWS).save(tmp_path / "absent" / "density")
    with pytest.raises(FileNotFoundError):
        pmhist.load(tmp_path / "absent")


def test_damage_never_gives_another_density(path):
    density = pmhist.histogram(ROWS, 0.1)
    density.save(path)
    whole = path.read_bytes()
    for position in range(0, len(whole), 7):
        path.write_bytes(whole[:position])
        with pytest.raises(ValueError, match="truncated"):
            pmhist.load(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :])
        try:
            again = pmhist.load(path)
        except ValueError:
            continue
        np.testing.assert_array_equal(again.pdf(ROWS), density.pdf(ROWS))


def test_foreign_files_are_refused(path):
    for write in (np.savez, np.save, np.savetxt, lambda file, rows: pickle.dump(rows, file)):
        with path.open("wb") as file:
            write(file, ROWS)
        with pytest.raises(ValueError, match="not a pmhist"):
            pmhist.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 3', b'"version": 4', r"version 4, newer.*Upgrade"),
        (b"pmhist density", b"other", "not a pmhist"),
        (b"modified tally", b"pathlib:Path", "damaged"),
        (b'"name": "norm"', b'"name": "describe"', "does not reproduce"),
        (b'"name": "norm"', b'"name": "laplace"', "does not reproduce"),
    ],
)
def test_manifests_that_cannot_be_honoured_are_refused(old, new, message, path):
    pmhist.modified_histogram(ROWS, stats.norm(), 3).save(path)
    edit_manifest(path, old, new)
    with pytest.raises(ValueError, match=message):
        pmhist.load(path)


PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", '"é\n'])


@given(st.tuples(PLAIN, st.lists(PLAIN).map(tuple)))
def test_plain_values_survive_strict_json(value):
    assert repr(decode(json.loads(json.dumps(encode(value, []), allow_nan=False)), None)) == repr(
        value
    )
