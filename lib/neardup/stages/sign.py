"""Signatures, from a Pandas UDF over each partition. They leave it in blocks, dealt to the parts that need them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from neardup.io.half_duplex import half_duplex
from neardup.kernels.buckets import band_entries, tags_of
from neardup.methods.base import Method
from neardup.stages.batches import IS_REAL, Batches, in_task, require_version, spaced_out
from neardup.stages.blocks import PART_BITS, block_batch, dealt, part_of
from neardup.stages.features import Signed, arrow_values, for_search, sign_values
from neardup.stages.records import (
    NAMED_ROW,
    copies_in,
    home_of,
    pack_named,
    portable_id,
    records,
    row_numbers,
    sketched_row,
)
from neardup.version import __version__

Columns = dict[str, np.ndarray]
KEYS_A_FLUSH = 4_000_000
# What a row costs meanwhile, beside its keys and sketch.
ROW_WORDS = 8
# One changed unit alters every shingle of a row with no more than this.
SHORT_ROW_SHINGLES = 4


class RowCounts(NamedTuple):
    rows: int
    null_ids: int
    empty_rows: int  # with no feature; they match nothing
    short_rows: int
    features: int
    input_digest: int = 0  # the XOR of the rows' digests, by which a later read is known to be the same


# A part's share of the rows that a task signed in one go. Of copies among those, only the first is in the first three
# blocks, so that a million copies do not fill a bucket.
SIGNED = ", ".join(
    [
        "part int, checksum long",
        "entries binary",  # by band key; see kernels/buckets.py
        "sketches binary",  # `sketched_row`, by home
        "firsts binary",  # NAMED_ROW, by home
        "repeats binary",  # NAMED_ROW of the other copies
        "id_hashes binary",  # by id hash
        *(f"{name} long" for name in RowCounts._fields),  # of all those rows, in one of their parts
    ]
)


def id_hash() -> Column:
    return F.xxhash64("id")


def blocks_in(signed: DataFrame, column: str) -> DataFrame:
    return signed.selectExpr("part", "checksum", f"{column} as block")


def sign(rows: DataFrame, method: Method, is_reference: bool = False) -> DataFrame:
    """`SIGNED`, from `id`, `value`, `within` and `row_digest`."""
    drivers_version = str(__version__)

    def sign_batches(batches: Iterator[pd.DataFrame]) -> Batches:
        task, first = TaskContext.get().partitionId(), 0  # type: ignore[union-attr]
        for about, signed in _signed_in_bulk(batches, method):
            numbers = row_numbers(signed.identity, is_reference, task, first)
            first += len(numbers)
            yield _blocks(about, signed, numbers, is_reference)

    def sign_partition(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        with in_task():
            require_version(drivers_version)
            for blocks in half_duplex(sign_batches, batches):
                yield blocks.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)

    about = f"{portable_id(rows.schema['id'].dataType)} as id", "xxhash64(id) as id_hash", "id is not null as has_id"
    chosen = rows.selectExpr("value", "within", "row_digest", *about)
    return spaced_out(chosen, "value").mapInPandas(sign_partition, SIGNED)


def _signed_in_bulk(batches: Iterator[pd.DataFrame], method: Method) -> Iterator[tuple[Columns, Signed]]:
    """Enough rows at a time to give every part a block worth sending."""
    about: list[Columns] = []
    signed: list[Signed] = []
    count = 0
    for batch in batches:
        is_real = batch.pop(IS_REAL).to_numpy()
        rows = {name: column.to_numpy()[is_real] for name, column in batch.items()}
        values = arrow_values(rows.pop("value"))
        about.append(rows)
        signed += map(Signed.only_sizes, sign_values(values, rows.pop("within"), method, for_search))
        count += len(values)
        if count * (signed[0].keys.shape[1] + signed[0].sketch.shape[1] + ROW_WORDS) >= KEYS_A_FLUSH:
            yield _joined(about), Signed.joined(signed)
            about, signed, count = [], [], 0
    if count:
        yield _joined(about), Signed.joined(signed)


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _blocks(about: Columns, signed: Signed, numbers: np.ndarray, is_reference: bool) -> pa.RecordBatch:
    sizes, id_hashes, ids = signed.features.sizes, about["id_hash"], about["id"]
    # An input row must not be collapsed into its copy in the reference.
    content = ~signed.content if is_reference else signed.content
    named = records(NAMED_ROW, identity=signed.identity, content=content, row=numbers)
    first, named["row"] = copies_in(named)
    is_first, named["has_repeats"] = named["row"] == numbers, np.bincount(first, minlength=len(first)) > 1
    firsts, repeats = np.flatnonzero(is_first & (sizes > 0)), np.flatnonzero(~is_first & (sizes > 0))
    fields = {name: named[name] for name in ("identity", "content", "row")}
    sketches = records(
        sketched_row(signed.sketch.shape[1]), **fields, id_hash=id_hashes, size=sizes, sketch=signed.sketch
    )
    homes, id_type = home_of(numbers), pa.int64() if ids.dtype == np.int64 else pa.large_binary()
    blocks = block_batch(
        entries=band_entries(
            signed.keys.take(firsts, axis=0), tags_of(signed.identity[firsts], is_reference), PART_BITS
        ),
        sketches=dealt(sketches.take(firsts), homes[firsts]),
        firsts=dealt(pack_named(named.take(firsts), pa.array(ids[firsts], id_type)), homes[firsts]),
        repeats=dealt(pack_named(named.take(repeats), pa.array(ids[repeats], id_type)), homes[repeats]),
        id_hashes=dealt(id_hashes, part_of(id_hashes)),
    )
    counts = RowCounts(
        rows=len(sizes),
        null_ids=(~about["has_id"]).sum(),
        empty_rows=(sizes == 0).sum(),
        short_rows=((sizes > 0) & (sizes <= SHORT_ROW_SHINGLES)).sum(),
        features=sizes.sum(),
        input_digest=np.bitwise_xor.reduce(about["row_digest"]),
    )
    totals = np.zeros((len(counts), len(blocks)), np.int64)
    totals[:, 0] = counts
    return pa.record_batch([*blocks.columns, *totals], [*blocks.schema.names, *counts._fields])
