"""Stage 1: a Pandas UDF computes the signatures of each partition's rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from neardup.engine.batches import IS_REAL, Batches, batch_of, with_padding_rows
from neardup.engine.blocks import map_shards
from neardup.engine.settings import stage_settings, temporary_settings
from neardup.engine.sizing import Size
from neardup.engine.tasks import as_task, task_number
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import is_first
from neardup.kernels.core.ragged import Ragged
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, arrow_values, for_search, sign_values
from neardup.rows.counts import RowCounts, require_no_null_ids, require_unique_ids
from neardup.rows.prepare import Prepared
from neardup.stages.blocks.layout import SIGNED, blocks_in, node_numbers, portable_id
from neardup.stages.blocks.packing import signed_blocks
from neardup.stages.search import Corpus

Columns = dict[str, np.ndarray]

# A task signs rows until it holds this many words, which gives every shard a block worth sending.
WORDS_A_FLUSH = 4_000_000
# What a row holds meanwhile, beside its keys and sketch.
OTHER_WORDS = 8
_TOTALS = {name: f"sum({name})" for name in RowCounts._fields} | {"input_digest": "bit_xor(input_digest)"}


def sign(workspace: Workspace, prepared: Prepared, reader: Method, is_reference: bool = False) -> Corpus:
    """Sign every row, save the blocks, and check the ids.

    Features are as large as the text, so they are not saved: the few rows that need them are read again.
    """
    with workspace.stage("sign"):
        blocks = signatures(prepared.with_checksums(), reader, is_reference)
        saved = workspace.save("reference" if is_reference else "signed", blocks, **_TOTALS)
        counts = RowCounts.of(saved)
        require_no_null_ids(counts.null_ids, prepared)
        if _has_equal_id_hashes(saved.frame, counts.rows):
            require_unique_ids(prepared.rows, prepared)
    return Corpus(prepared, reader, saved.frame, counts)


def signatures(rows: DataFrame, method: Method, is_reference: bool) -> DataFrame:
    """Turn `id`, `value`, `within` and `row_checksum` into `SIGNED`."""

    @as_task
    def sign_batches(batches: Iterator[pd.DataFrame]) -> Batches:
        rows_before = 0
        for about, signed in _signed_in_bulk(batches, method):
            nodes = node_numbers(signed.digest, is_reference, task_number(), rows_before)
            rows_before += len(nodes)
            yield signed_blocks(about, signed, nodes, is_reference)

    def sign_partition(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return (blocks.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False) for blocks in sign_batches(batches))

    about = f"{portable_id(rows.schema['id'].dataType)} as id", "xxhash64(id) as id_hash", "id is not null as has_id"
    chosen = rows.selectExpr("value", "within", "row_checksum", *about)
    return with_padding_rows(chosen, "value").mapInPandas(sign_partition, SIGNED)


def _signed_in_bulk(batches: Iterator[pd.DataFrame], method: Method) -> Iterator[tuple[Columns, SignedBatch]]:
    """Sign batches, and yield them joined, about `WORDS_A_FLUSH` at a time."""
    about: list[Columns] = []
    signed: list[SignedBatch] = []
    count = 0
    for batch in batches:
        is_real = batch.pop(IS_REAL).to_numpy()
        rows = {name: column.to_numpy()[is_real] for name, column in batch.items()}
        values = arrow_values(rows.pop("value"))
        about.append(rows)
        signed += map(SignedBatch.only_sizes, sign_values(values, rows.pop("within"), method, for_search))
        count += len(values)
        if count * (signed[0].keys.shape[1] + signed[0].sketch.shape[1] + OTHER_WORDS) >= WORDS_A_FLUSH:
            yield _joined(about), SignedBatch.joined(signed)
            about, signed, count = [], [], 0
    if count:
        yield _joined(about), SignedBatch.joined(signed)


def _joined(pieces: list[Columns]) -> Columns:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _has_equal_id_hashes(signed: DataFrame, rows: int) -> bool:
    """Whether an id may repeat. Hashes in blocks tell that far sooner than a group-by of the ids would."""

    def find(chunks: Iterable[Ragged]) -> Batches:
        for hashes, _ in chunks:
            yield batch_of(id_hash=hashes[~is_first(hashes)][:1].view(np.int64))

    spark = signed.sparkSession
    with temporary_settings(spark, stage_settings(few_rows=True)):
        partitions = Size(words=rows).partitions(spark)
        return bool(map_shards(blocks_in(signed, "id_hashes"), partitions, find, "id_hash long").collect())
