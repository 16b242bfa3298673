"""Files whose checksums are right and whose contents are not."""

import tracemalloc
import zipfile
from io import BytesIO

import numpy as np
import pytest
from scipy import stats

import pmhist
from tests.storage.saved.make import FOLDER

HISTOGRAM = FOLDER / "version1" / "histogram.pmhist"
# What a foreign reference holds is checked by rebuilding it, which would import PyMC for this one.
FILES = sorted(set(FOLDER.glob("version*/*.pmhist")) - set(FOLDER.glob("*/on_pymc.pmhist")))


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_bytes(array):
    np.save(stream := BytesIO(), array)
    return stream.getvalue()


@pytest.fixture
def write(tmp_path):
    def write(contents, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile(tmp_path / "edited", "w", compression) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
        return tmp_path / "edited"

    return write


def assert_refused_in_little_memory(file, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            pmhist.load(file)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "size"), [("1.npy", 40_000_000), ("manifest.json", 4_000_000)])
def test_a_file_that_inflates_is_refused(write, name, size):
    contents = members(HISTOGRAM)
    contents[name] += b" " * size
    assert_refused_in_little_memory(write(contents, zipfile.ZIP_DEFLATED), "limit of 32 MiB")


def test_a_member_is_not_inflated_past_its_declared_size(write):
    size = 10_000_000
    file = write(members(HISTOGRAM) | {"1.npy": bytes(size)}, zipfile.ZIP_DEFLATED)
    declared, less = size.to_bytes(4, "little"), (100).to_bytes(4, "little")
    file.write_bytes(file.read_bytes().replace(declared, less))
    assert_refused_in_little_memory(file, "damaged")


def test_a_huge_declared_shape_is_refused(write):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(stream := BytesIO(), header)
    assert_refused_in_little_memory(
        write(members(HISTOGRAM) | {"1.npy": stream.getvalue()}), "declares"
    )


def test_a_density_that_deflates_too_well_is_saved_so_that_it_loads(tmp_path, monkeypatch):
    monkeypatch.setattr("pmhist.storage.archive._FREE_BYTES", 0)
    density = pmhist.modified_histogram([0.1, 0.5], stats.uniform(), 100_000)
    density.save(tmp_path / "sparse")
    assert pmhist.load(tmp_path / "sparse").pdf(0.1) == density.pdf(0.1)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_an_array_of_another_shape_is_refused(file, write):
    contents = members(file)
    for name in list(contents)[1:]:
        array = np.load(BytesIO(contents[name]))
        edits = [np.stack([array, array]), np.empty(0), array.astype(complex)]
        if array.ndim > 1:
            edits += [array.ravel(), array[..., :0]]
        for edited in edits:
            with pytest.raises(ValueError, match=r"damaged|does not reproduce"):
                pmhist.load(write(contents | {name: as_bytes(edited)}))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_an_array_that_is_cut_short_or_far_off_is_refused_or_usable(file, write):
    contents = members(file)
    for name in list(contents)[1:]:
        array = np.load(BytesIO(contents[name]))
        edits = [np.delete(array, -1, axis) for axis in range(array.ndim)]
        for edited in [*edits, array + np.int64(10**6)] if array.dtype.kind == "i" else edits:
            try:
                density = pmhist.load(write(contents | {name: as_bytes(edited)}))
            except ValueError:
                continue
            assert np.isfinite(density.logpdf(density.rvs(20, rng=0))).all()
