"""The file that holds a density: a zip archive of one JSON manifest and plain arrays."""

import json
import math
import os
import secrets
import shutil
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from pmhist.storage.forms import Record, record
from pmhist.storage.records import decode, encode
from pmhist.storage.schemas import VERSION

FORMAT = "pmhist density"
_MANIFEST = "manifest.json"
# A file may take so much memory, plus so many times its own size. Real counts deflate far less.
_FREE_BYTES, _MOST_INFLATION = 2**25, 100
# As Python objects, the values in JSON text take up to about so many times its length.
_JSON_COST = 16
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class UnreadableError(ValueError):
    """A file that this installation cannot turn into the density that was saved."""


def write(density: object, path: str | os.PathLike[str]) -> None:
    """Write beside the target and then rename, so that a failure leaves any old file whole."""
    arrays: list[np.ndarray] = []
    encoded = encode(density, arrays)
    # Never write what could not be read.
    decode(encoded, arrays.__getitem__)
    manifest = {"format": FORMAT, "version": VERSION, "density": encoded}
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {target.parent} to save in. Make it first.")
    draft = target.with_name(f".pmhist-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if _write(file, manifest, arrays, zipfile.ZIP_DEFLATED) > _allowance(file):
                file.seek(0)
                _write(file, manifest, arrays, zipfile.ZIP_STORED)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write(file: IO[bytes], manifest: Any, arrays: list[np.ndarray], compression: int) -> int:
    """Write the archive, and return the memory that loading it will count."""
    with zipfile.ZipFile(file, "w", compression) as archive:
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest, indent=1, allow_nan=False).encode())
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
        return sum(map(_cost, archive.infolist()))


def _cost(member: zipfile.ZipInfo) -> int:
    return member.file_size * (_JSON_COST if member.filename == _MANIFEST else 1)


def _allowance(file: IO[bytes]) -> int:
    return _FREE_BYTES + _MOST_INFLATION * file.seek(0, os.SEEK_END)


def read(path: str | os.PathLike[str]) -> Record:
    """The file's density, as checked records."""
    with Path(path).expanduser().open("rb") as file:
        # The manifest comes first, so even a truncated file names it in its first header.
        if _MANIFEST.encode() not in file.read(64):
            raise _foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(map(_cost, archive.infolist())) > _allowance(file):
                    raise UnreadableError(
                        f"{path} would inflate past the limit of {_FREE_BYTES >> 20} MiB plus "
                        f"{_MOST_INFLATION} times its size. If you trust it, store its members in "
                        "the same order in a zip archive without compression."
                    )
                return _read(archive, path)
        except UnreadableError:
            raise
        except _DAMAGE as error:
            raise UnreadableError(
                f"{path} is truncated or damaged ({error}). Copy it again, or save it anew."
            ) from error


def _read(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> Record:
    unread = {member.filename: member for member in archive.infolist()}

    def take(name: str) -> bytes:
        # Each member is read once, and no further than the size that was counted for it.
        member = unread.pop(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unknown compression")
        with archive.open(member) as content:
            # Reading a member to its end is what checks its CRC.
            return content.read(member.file_size + 1)

    manifest = json.loads(take(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    if manifest["version"] > VERSION:
        raise UnreadableError(
            f"{path} is in format version {manifest['version']}, newer than the version {VERSION} "
            "that this pmhist reads. Upgrade pmhist."
        )
    density = decode(manifest["density"], lambda number: _as_array(take(f"{number}.npy")))
    if not record("univariate density", "multivariate density")(density, {}):
        raise TypeError("it holds no density")
    return density


def _as_array(content: bytes) -> np.ndarray:
    # NumPy would allocate whatever shape the header declares before reading any values.
    stream = BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    held = len(content) - stream.tell()
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != held:
        raise ValueError(f"an array does not hold the {shape} numbers that it declares")
    return np.lib.format.read_array(BytesIO(content), allow_pickle=False)


def _foreign(path: str | os.PathLike[str]) -> UnreadableError:
    return UnreadableError(
        f"{path} is not a pmhist density file, or is truncated. Pass one that Density.save wrote."
    )
