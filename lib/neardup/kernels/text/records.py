"""From the shingles of a record's fields to one set, in which no single field can decide a match.

The other fields must back a field with a third of the record's characters, and with at least ten. As far as they
fall short, its shingles are tied: each is hashed together with a MinHash sample of theirs. Two records share a tied
shingle with a chance equal to the similarity of their other fields.
"""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.hash_table import find_slot, table_size
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.tokens import SPACE
from neardup.kernels.text.weights import HASH_BITS, WEIGHT_BITS

# Records that share two thirds of their shingles and nothing else score 0.5, the default threshold.
BACKING_SHARE = 1 / 3
# With fewer, "Bob, London" would pass for "Rob, London".
LEAST_BACKING = 10
SHORT_FIELD_CHARACTERS = 40
_SAMPLES = 256


def tied_shares(lengths: np.ndarray, field_offsets: np.ndarray) -> np.ndarray:
    """Work out the share of each field's shingles to tie, from the fields' lengths in characters."""
    whole = np.repeat(_sums(lengths, field_offsets), np.diff(field_offsets))
    shortfall = 1 - (whole - lengths) / np.maximum(BACKING_SHARE * whole, LEAST_BACKING)
    return np.where(lengths < whole, shortfall, 0)


def lone_short_fields(lengths: np.ndarray, field_offsets: np.ndarray) -> np.ndarray:
    """Tell, for each record, whether all that it holds is one short field, such as a city."""
    return (_sums(lengths > 0, field_offsets) == 1) & (_sums(lengths, field_offsets) < SHORT_FIELD_CHARACTERS)


def _sums(numbers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.diff(np.append(0, np.cumsum(numbers))[offsets])


@kernel
def spaced(units: Ragged) -> Ragged:
    """Put a space before and after each row that is not empty, so that its ends count as those of any word do."""
    values = np.full(len(units.values) + 2 * len(units.offsets), SPACE, units.values.dtype)
    offsets, end = np.zeros(len(units.offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        first, size = units.offsets[row], units.offsets[row + 1] - units.offsets[row]
        for position in range(size):
            values[end + 1 + position] = units.values[first + position]
        if size:
            end += size + 2
        offsets[row + 1] = end
    return Ragged(values[:end], offsets)


@inlined
def _least(shingles: np.ndarray, seed: np.uint64, least: np.uint64) -> np.uint64:
    for shingle in shingles:
        least = min(least, mix(shingle ^ seed))
    return least


@kernel
def record_sets(fields: Ragged, field_offsets: np.ndarray, tied: np.ndarray, left_out: np.ndarray) -> Ragged:
    """Unite each record's fields into one set, and tie the `tied` share of each. A shingle keeps its weight."""
    shingles, bounds = fields
    items, offsets = np.empty(len(shingles), U), np.zeros(len(field_offsets), np.int64)
    largest = 0
    for row in range(len(left_out)):
        largest = max(largest, bounds[field_offsets[row + 1]] - bounds[field_offsets[row]])
    table = np.zeros(max(table_size(largest), 1 << 12), np.uint32)
    samples, sampled_for = np.empty(_SAMPLES, U), np.full(_SAMPLES, -1)
    mask, end = U(len(table) - 1), 0
    for row in range(len(left_out)):
        first, last = field_offsets[row], field_offsets[row] if left_out[row] else field_offsets[row + 1]
        for field in range(first, last):
            for position in range(bounds[field], bounds[field + 1]):
                item = shingles[position]
                # The hash chooses, so that records with fields of about one length tie the same shingles.
                if item & U(0xFFFF) < tied[field] * 0x10000:
                    sample = item >> U(16) & U(_SAMPLES - 1)
                    if sampled_for[sample] != field:
                        least = _least(shingles[bounds[first] : bounds[field]], mix(sample), ~U(0))
                        samples[sample] = _least(shingles[bounds[field + 1] : bounds[last]], mix(sample), least)
                        sampled_for[sample] = field
                    item = mix(item + samples[sample]) & HASH_BITS | item & WEIGHT_BITS
                slot = find_slot(table, mask, item, items, item, U(offsets[row]))
                if table[slot] <= offsets[row]:
                    items[end] = item
                    end += 1
                    table[slot] = end
        offsets[row + 1] = end
    return Ragged(items[:end], offsets)
