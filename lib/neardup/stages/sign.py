"""Stage 1: a Pandas UDF computes the signatures of each partition's rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from neardup.chunks import chunked
from neardup.engine.batches import IS_REAL, Batches, batch_of, with_padding_rows
from neardup.engine.blocks import SHARD_BITS, block_batch, by_shard, map_shards, shard_of
from neardup.engine.settings import stage_settings, temporary_settings
from neardup.engine.sizing import Size
from neardup.engine.tasks import as_task, task_number
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import is_first
from neardup.kernels.core.ragged import Ragged
from neardup.kernels.search.buckets import band_entries, short_digests
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, arrow_values, for_search, sign_values
from neardup.rows.counts import SHORT_ROW_SHINGLES, RowCounts, require_no_null_ids, require_unique_ids
from neardup.rows.prepare import Prepared
from neardup.stages.blocks.layout import (
    ID_RECORD,
    SIGNED,
    blocks_in,
    collapse_copies,
    node_numbers,
    pack_ids,
    portable_id,
    records,
    row_record,
    shard_of_node,
)
from neardup.stages.search import Corpus

Columns = dict[str, np.ndarray]

# A task signs rows until it holds this many words, which gives every shard a block worth sending.
WORDS_A_FLUSH = 4_000_000
# What a row holds meanwhile, beside its keys and sketch.
OTHER_WORDS = 8
_TOTALS = {name: f"sum({name})" for name in RowCounts._fields} | {"input_digest": "bit_xor(input_digest)"}


def sign(workspace: Workspace, prepared: Prepared, method: Method, is_reference: bool = False) -> Corpus:
    """Sign every row, save the blocks, and check the ids.

    Features are as large as the text, so they are not saved: the few rows that need them are read again.
    """
    with workspace.stage("sign"):
        blocks = signatures(prepared.with_checksums(), method, is_reference)
        saved = workspace.save("reference" if is_reference else "signed", blocks, **_TOTALS)
        counts = RowCounts.of(saved)
        require_no_null_ids(counts.null_ids, prepared)
        if _has_equal_id_hashes(saved.frame, counts.rows):
            require_unique_ids(prepared.rows, prepared)
    return Corpus(prepared, method, saved.frame, counts)


def signatures(rows: DataFrame, method: Method, is_reference: bool) -> DataFrame:
    """Turn `id`, `value`, `within` and `row_checksum` into `SIGNED`."""

    @as_task
    def sign_batches(batches: Iterator[pd.DataFrame]) -> Batches:
        rows_before = 0
        for about, signed in _signed_in_bulk(batches, method):
            nodes = node_numbers(signed.digest, is_reference, task_number(), rows_before)
            rows_before += len(nodes)
            yield _signed_blocks(about, signed, nodes, is_reference)

    def sign_partition(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (blocks.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False) for blocks in sign_batches(batches))

    about = f"{portable_id(rows.schema['id'].dataType)} as id", "xxhash64(id) as id_hash", "id is not null as has_id"
    chosen = rows.selectExpr("value", "within", "row_checksum", *about)
    return with_padding_rows(chosen, "value").mapInPandas(sign_partition, SIGNED)


def _signed_in_bulk(batches: Iterator[pd.DataFrame], method: Method) -> Iterator[tuple[Columns, SignedBatch]]:
    """Sign batches, and yield them joined, about `WORDS_A_FLUSH` at a time, with the rows' other columns."""

    def signed(batch: pd.DataFrame) -> tuple[Columns, SignedBatch]:
        is_real = batch.pop(IS_REAL).to_numpy()
        about = {name: column.to_numpy()[is_real] for name, column in batch.items()}
        pieces = sign_values(arrow_values(about.pop("value")), about.pop("within"), method, for_search)
        return about, SignedBatch.joined([piece.only_sizes() for piece in pieces])

    def words(batch: tuple[Columns, SignedBatch]) -> int:
        return batch[1].keys.size + batch[1].sketch.size + OTHER_WORDS * batch[1].features.rows

    for chunk in chunked(filter(words, map(signed, batches)), words, WORDS_A_FLUSH):
        about, pieces = zip(*chunk)
        yield {name: np.concatenate([each[name] for each in about]) for name in about[0]}, SignedBatch.joined(pieces)


def _signed_blocks(about: Columns, signed: SignedBatch, nodes: np.ndarray, is_reference: bool) -> pa.RecordBatch:
    """Explode the band keys, and pack them with the other records. `about` has the other columns that `sign` read."""
    sizes, id_hashes, ids = signed.features.sizes, about["id_hash"], about["id"]
    # An input row must not be collapsed into its copy in the reference.
    rest = ~signed.digest_rest if is_reference else signed.digest_rest
    rows = records(ID_RECORD, digest=signed.digest, digest_rest=rest, node=nodes)
    first, rows["node"] = collapse_copies(rows)
    is_original, rows["has_repeats"] = rows["node"] == nodes, np.bincount(first, minlength=len(first)) > 1
    firsts, repeats = np.flatnonzero(is_original & (sizes > 0)), np.flatnonzero(~is_original & (sizes > 0))

    names = {name: rows[name] for name in ("digest", "digest_rest", "node")}
    sketches = records(row_record(signed.sketch.shape[1]), **names, id_hash=id_hashes, size=sizes, sketch=signed.sketch)
    shards, id_type = shard_of_node(nodes), pa.int64() if ids.dtype == np.int64 else pa.large_binary()
    members = short_digests(signed.digest[firsts], is_reference)
    blocks = block_batch(
        entries=band_entries(signed.keys.take(firsts, axis=0), members, SHARD_BITS),
        sketches=by_shard(sketches.take(firsts), shards[firsts]),
        firsts=by_shard(pack_ids(rows.take(firsts), pa.array(ids[firsts], id_type)), shards[firsts]),
        repeats=by_shard(pack_ids(rows.take(repeats), pa.array(ids[repeats], id_type)), shards[repeats]),
        id_hashes=by_shard(id_hashes, shard_of(id_hashes)),
    )
    totals = np.zeros((len(RowCounts._fields), len(blocks)), np.int64)
    totals[:, 0] = RowCounts(
        rows=len(sizes),
        null_ids=int((~about["has_id"]).sum()),
        empty_rows=(sizes == 0).sum(),
        short_rows=((sizes > 0) & (sizes <= SHORT_ROW_SHINGLES)).sum(),
        features=sizes.sum(),
        input_digest=np.bitwise_xor.reduce(about["row_checksum"]),
    )
    return pa.record_batch([*blocks.columns, *totals], [*blocks.schema.names, *RowCounts._fields])


def _has_equal_id_hashes(signed: DataFrame, rows: int) -> bool:
    """Whether an id may repeat. Hashes in blocks tell that far sooner than a group-by of the ids would."""

    def find(chunks: Iterable[Ragged]) -> Batches:
        for hashes, _ in chunks:
            yield batch_of(id_hash=hashes[~is_first(hashes)][:1].view(np.int64))

    spark = signed.sparkSession
    with temporary_settings(spark, stage_settings(few_rows=True)):
        partitions = Size(words=rows).partitions(spark)
        return bool(map_shards(blocks_in(signed, "id_hashes"), partitions, find, "id_hash long").collect())
