"""How much each shingle counts: the fewer rows hold it, the more."""

import hashlib
import struct
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from neardup.errors import InputError
from neardup.kernels.core.hash_table import HashTable, hash_table
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.weights import HASH_BITS, WEIGHT_BITS, WEIGHT_SHIFT, weigh
from neardup.settings.comparison import Comparison

WEIGHTS_FILE = "weights.bin"
MAGIC, FORMAT_VERSION = b"NDWT", 1
# The commonest shingles, in 1 MB. Any other weighs as much as one that two rows hold.
MOST_SHINGLES = 1 << 17
# In a handful of rows, what two duplicates share would otherwise look common.
UNSEEN_ROWS = 500
# A shingle that one row in n holds weighs ln(n) to the first number's power, and n counts up to the second.
# In records a rarer shingle is as often a typing slip as evidence. In products it is a model number.
RECORDS_SCALE, PRODUCTS_SCALE = (1.5, 500), (2, 100_000)
_HEADER = struct.Struct("<4sHH4sBxxxQ")


@dataclass(frozen=True)
class Weights:
    """The weights of the common shingles. They are whole numbers, so that no sum depends on its order."""

    unit: str
    ngram: int
    rare: int  # the weight of a shingle that is not known
    known: bytes  # sorted little-endian words, each a shingle that carries its weight

    @classmethod
    def fit(cls, settings: Comparison, rows: int, shingles: np.ndarray, counts: np.ndarray) -> "Weights":
        """Fit weights to how many of `rows` hold each shingle."""
        power, rarest = PRODUCTS_SCALE if settings.preset == "products" else RECORDS_SCALE
        one_in = np.minimum((rows + UNSEEN_ROWS) / np.append(np.maximum(counts, 2), 2), rarest)
        weights = np.maximum(np.rint(np.log(one_in) ** power), 1).astype(np.uint64)
        words = (shingles & HASH_BITS | weights[:-1] << WEIGHT_SHIFT)[weights[:-1] < weights[-1]]
        return cls(settings.unit, settings.ngram, int(weights[-1]), np.sort(words).astype("<u8").tobytes())

    def weigh(self, shingles: Ragged) -> Ragged:
        """Put each shingle's weight into its hash, in place."""
        weigh(shingles.values, *_table(self.known), self.rare)
        return shingles

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    def to_bytes(self) -> bytes:
        return (
            _HEADER.pack(MAGIC, FORMAT_VERSION, self.ngram, self.unit.encode(), self.rare, len(self.known)) + self.known
        )

    @classmethod
    def from_bytes(cls, content: bytes, source: object) -> "Weights":
        if content.startswith(MAGIC) and len(content) >= _HEADER.size:
            _, version, ngram, unit, rare, size = _HEADER.unpack_from(content)
            if version > FORMAT_VERSION:
                raise InputError(
                    f"the weights in {source} have format {version}, from a later release: upgrade neardup."
                )
            known = content[_HEADER.size :]
            if rare and len(known) == size and size % 8 == 0 and (np.frombuffer(known, "<u8") & WEIGHT_BITS).all():
                return cls(unit.decode("latin-1"), ngram, rare, known)
        raise InputError(f"the weights in {source} are damaged. Restore them from a backup, or fit new ones.")

    def save(self, folder: str | Path) -> None:
        """Write the weights into a local folder, which `weights=` can then name."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, WEIGHTS_FILE).write_bytes(self.to_bytes())


@lru_cache(maxsize=2)
def _table(known: bytes) -> tuple[np.ndarray, HashTable]:
    words = np.frombuffer(known, "<u8").astype(np.uint64)
    return words, hash_table(words & HASH_BITS)
