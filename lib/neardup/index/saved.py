"""An index on disk: a NumPy .npz archive of plain arrays and one JSON header. Band keys are made again on loading."""

import json
import os
import tempfile
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, PositiveInt

from neardup.errors import InputError
from neardup.kernels.core.ragged import Ragged
from neardup.methods.base import Features
from neardup.methods.text.weights import Weights
from neardup.settings.methods import Shape

FORMAT, FORMAT_VERSION = "neardup index", 3
Id = int | str | bytes


class Header(BaseModel):
    """All that is saved of an index but its features."""

    options: dict[str, Any]
    shape: Shape | None
    width: PositiveInt | None
    ids: list[Id]  # one a row of the features
    empty_ids: list[Id]
    weights: bytes | None = None


def write(path: Path, header: Header, features: Features) -> None:
    """Write the file atomically, so that an earlier one stays whole until the new one is."""
    fields = {"format": FORMAT, "version": FORMAT_VERSION, **dict(header), "shape": header.shape and header.shape.value}
    (words, offsets), scope = features
    text = json.dumps(fields, default=lambda binary: {"hex": binary.hex()})
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".neardup-") as folder:
        staged = Path(folder, "index.npz")
        with staged.open("wb") as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), words=words, offsets=offsets, scope=scope)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)


def read(path: Path) -> tuple[Header, Features, Weights | None]:
    with path.open("rb") as file:
        try:
            return _read(file, path)
        except InputError:
            raise
        except (BadZipFile, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError):
            raise damaged(path) from None


def _read(file: IO[bytes], path: Path) -> tuple[Header, Features, Weights | None]:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        fields = json.loads(archive["header"].tobytes(), object_hook=_binary)
        if fields["format"] == FORMAT and fields["version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {fields['version']}, from a later release: upgrade neardup.")
        words, offsets, scope = archive["words"], archive["offsets"], archive["scope"]
    header, rows = Header.model_validate(fields), len(fields["ids"])
    # Kernels check no bounds, so nothing inconsistent may reach them.
    if not (
        (words.dtype, offsets.dtype, scope.dtype) == (np.uint64, np.int64, np.uint64)
        and (words.shape, offsets.shape, scope.shape) == ((offsets[-1],), (rows + 1,), (rows,))
        and offsets[0] == 0
        and (offsets[1:] > offsets[:-1]).all()
    ):
        raise damaged(path)
    is_weighted = header.options.get("weights", "none") != "none"
    weights = Weights.from_bytes(header.weights or b"", path) if is_weighted else None
    return header, Features(Ragged(words, offsets), scope), weights


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a saved neardup index: give a file that Index.save wrote.")


def _binary(entry: dict[str, Any]) -> Any:
    return bytes.fromhex(entry["hex"]) if entry.keys() == {"hex"} else entry
