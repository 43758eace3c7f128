"""From nodes back to the rows that they stand for."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from neardup.kernels.grouping import is_first, positions_in
from neardup.kernels.ragged import Ragged
from neardup.stages.batches import Batches, batch_of, map_batches, numbers
from neardup.stages.blocks import BLOCKS, blocks_of, map_joined_parts
from neardup.stages.records import (
    LABEL,
    copies_in,
    home_of,
    portable_type,
    records,
    restored_id,
    unpack_named,
)
from neardup.stages.sign import blocks_in

LABELS_A_FLUSH = 1_000_000


def rows_of(labels: DataFrame, signed: DataFrame, id_type: DataType, partitions: int) -> DataFrame:
    """`component`, `node` and `id` of the rows whose node has a label, and of all other rows that have a copy.

    `labels` has `component` and then columns of nodes. Copies without a label are a component by themselves.
    """
    packed_type = portable_type(id_type)
    blocks = [map_batches(labels, _label_blocks, BLOCKS), blocks_in(signed, "firsts"), blocks_in(signed, "repeats")]
    schema = f"component long, node long, id {packed_type}"
    found = map_joined_parts(blocks, partitions, lambda chunks: _name(chunks, packed_type), schema, streams_last=True)
    return found.withColumn("id", restored_id(id_type))


def _label_blocks(batches: Batches) -> Batches:
    held: list[np.ndarray] = []

    def flush() -> pa.RecordBatch:
        labels = np.concatenate(held)
        held.clear()
        labels = labels.take(np.flatnonzero(is_first(labels["node"])))
        return blocks_of(labels, home_of(labels["node"]))

    count = 0
    for batch in batches:
        component, *ends = map(numbers, batch.columns)
        held += (records(LABEL, node=nodes, component=component) for nodes in ends)
        count += len(component) * len(ends)
        if count >= LABELS_A_FLUSH:
            yield flush()
            count = 0
    if held:
        yield flush()


def _name(chunks: Iterator[list[Ragged]], id_type: str) -> Batches:
    # The `row`, `component` and `node` of the rows that have repeats, which may run on into later chunks.
    repeated = np.empty((3, 0), np.int64)
    for labels, firsts, repeats in chunks:
        rows, ids = unpack_named(firsts.values, id_type)
        first, node = copies_in(rows)
        labelled, has_repeats = labels.values.view(LABEL), rows["has_repeats"] != 0
        label = positions_in(labelled["node"], node)
        component = np.where(label >= 0, np.append(labelled["component"], 0)[label], node)
        chosen = np.flatnonzero((label >= 0) | has_repeats | (np.bincount(first)[first] > 1))
        yield batch_of(component=component[chosen], node=node[chosen], id=ids.take(chosen))

        repeated = np.hstack([repeated, np.stack([rows["row"], component, node])[:, has_repeats]])
        rows, ids = unpack_named(repeats.values, id_type)
        _, component, node = repeated[:, positions_in(repeated[0], rows["row"])]
        yield batch_of(component=component, node=node, id=ids)
        homes = home_of(repeated[0])
        repeated = repeated[:, homes == homes.max(initial=0)]
