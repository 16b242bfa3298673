"""The file that holds a density: a zip archive of one JSON manifest and plain arrays."""

import json
import os
import secrets
import shutil
import zipfile
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from pmhist.density.base import Density
from pmhist.density.storage.foreign import UnreadableError
from pmhist.density.storage.records import decode, encode

FORMAT = "pmhist density"
VERSION = 1
_MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


def save(density: Density, path: str | os.PathLike[str]) -> None:
    """Write beside the target and then rename, so that a failure leaves any old file whole."""
    board = density.scoreboard
    arrays: list[np.ndarray] = []
    record = encode(replace(density, scoreboard=board and board.settled), arrays)
    manifest = {"format": FORMAT, "version": VERSION, "density": record}
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {target.parent} to save in. Make it first.")
    draft = target.with_name(f".pmhist-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                with archive.open(_MANIFEST, "w") as member:
                    member.write(json.dumps(manifest, indent=1, allow_nan=False).encode())
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w") as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a density that `Density.save` wrote.

    The file holds no pickle, and loading it runs no code from it.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Density
        With the same values as the one that was saved, and its ``selection``.

    Raises
    ------
    ValueError
        If the file is damaged, is not a pmhist file, or was written in a newer format.

    Examples
    --------
    >>> import tempfile, pmhist
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1).save(f"{folder}/waits.pmhist")
    ...     pmhist.load(f"{folder}/waits.pmhist")
    <Density: histogram, width 1; 4 rows>
    """
    with Path(path).expanduser().open("rb") as file:
        # The manifest comes first, so even a truncated file names it in its first header.
        if _MANIFEST.encode() not in file.read(64):
            raise _foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except UnreadableError:
            raise
        except _DAMAGE as error:
            raise UnreadableError(
                f"{path} is truncated or damaged ({error}). Copy it again, or save it anew."
            ) from error


def _read(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> Density:
    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    if manifest["version"] > VERSION:
        raise UnreadableError(
            f"{path} is in format version {manifest['version']}, newer than the version {VERSION} "
            "that this pmhist reads. Upgrade pmhist."
        )

    def read_array(number: int) -> np.ndarray:
        # Reading a member to its end is what checks its CRC.
        return np.lib.format.read_array(BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)

    density = decode(manifest["density"], read_array)
    if not isinstance(density, Density):
        raise TypeError("it holds no density")
    return density


def _foreign(path: str | os.PathLike[str]) -> UnreadableError:
    return UnreadableError(
        f"{path} is not a pmhist density file, or is truncated. Pass one that Density.save wrote."
    )
