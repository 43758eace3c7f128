"""--record-rule joined, by which stores, signatures and indexes of format 1 go on comparing their records."""

import numpy as np

from neardup.kernels.core.bits import mix
from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U, padded
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.text.records import SHORT_FIELD_CHARACTERS
from neardup.kernels.text.tokens import characters, hash_bytes

# Among fewer runs of characters than this, "Tim, NY" would pass for "Kim, NY".
FEWEST_SHINGLES = 10
# Two records that share such a field and nothing else score about 0.6 / (2 - 0.6) = 0.43 at most.
GREATEST_SHARE = 0.6


def balance(
    shingles: Ragged, fields: Ragged, field_offsets: np.ndarray, field_shingles: np.ndarray, fewest: int
) -> Ragged:
    """Add items to records that offer little evidence. One with nothing but a short field is left with none.

    A record that is mostly one short field gains items that only a record with the same other fields can share.
    One with under `fewest` items gains items that only its equal can share.
    `fields` holds each field's joined tokens, and `field_shingles` the most shingles that each can fill.
    """
    is_short = characters(fields).sizes < SHORT_FIELD_CHARACTERS
    least_sizes = np.ceil(np.where(is_short, np.maximum(field_shingles, 0), 0) / GREATEST_SHARE).astype(np.int64)
    most = len(shingles.values) + int(least_sizes.sum()) + fewest * shingles.rows
    balanced = Ragged(np.empty(most, U), np.zeros_like(shingles.offsets))
    fields = Ragged(padded(fields.values), fields.offsets)
    _balance(shingles, fields, field_offsets, is_short, least_sizes, fewest, balanced)
    return Ragged(balanced.values[: balanced.offsets[-1]], balanced.offsets)


@inlined
def _least_above(items: np.ndarray, floor: np.uint64) -> np.uint64:
    least = ~U(0)
    for item in items:
        if floor < item < least:
            least = item
    return least


@kernel
def _balance(
    shingles: Ragged,
    fields: Ragged,
    field_offsets: np.ndarray,
    is_short: np.ndarray,
    least_sizes: np.ndarray,
    fewest: int,
    balanced: Ragged,
) -> None:
    end = 0
    for row in range(len(field_offsets) - 1):
        filled, heaviest = 0, -1
        for field in range(field_offsets[row], field_offsets[row + 1]):
            if fields.offsets[field + 1] > fields.offsets[field]:
                filled += 1
                if heaviest < 0 or least_sizes[field] > least_sizes[heaviest]:
                    heaviest = field
        if filled > 1 or (filled == 1 and not is_short[heaviest]):
            own = shingles.values[shingles.offsets[row] : shingles.offsets[row + 1]]
            whole = rest = sampled = U(0)
            for shingle in own:
                balanced.values[end] = shingle
                whole += shingle
                end += 1
            for field in range(field_offsets[row], field_offsets[row + 1]):
                if field != heaviest and fields.offsets[field + 1] > fields.offsets[field]:
                    rest = hash_bytes(fields.values, fields.offsets[field], fields.offsets[field + 1], rest)
            # The least hashes are a fair sample, so records with equal other fields keep about the score they had.
            for _ in range(min(least_sizes[heaviest] - len(own), len(own))):
                sampled = _least_above(own, sampled)
                balanced.values[end] = mix(sampled ^ rest)
                end += 1
            for extra in range(fewest - (end - balanced.offsets[row])):
                balanced.values[end] = mix(whole + U(extra))
                end += 1
        balanced.offsets[row + 1] = end
