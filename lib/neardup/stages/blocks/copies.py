"""From nodes back to the rows that they stand for."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pyspark.sql import DataFrame

from neardup.chunks import chunked
from neardup.engine.batches import Batches, batch_of, map_batches, numbers
from neardup.engine.blocks import BLOCKS, blocks_of, map_joined_shards
from neardup.kernels.core.grouping import is_first, positions_in
from neardup.kernels.core.ragged import Ragged
from neardup.stages.blocks.layout import (
    LABEL_RECORD,
    blocks_in,
    collapse_copies,
    portable_type,
    records,
    restored_id,
    shard_of_node,
    unpack_ids,
)
from neardup.stages.search import Corpus

LABELS_A_FLUSH = 1_000_000


def rows_of(corpus: Corpus, labels: DataFrame, partitions: int) -> DataFrame:
    """List `component`, `node` and `id` for the rows whose node has a label, and for all other rows that have a copy.

    `labels` has `component` and then columns of nodes. Copies without a label are a component by themselves.
    """
    id_type = corpus.prepared.rows.schema["id"].dataType
    packed_type, ids = portable_type(id_type), (blocks_in(corpus.blocks, kind) for kind in ("firsts", "repeats"))
    blocks, schema = [map_batches(labels, _label_blocks, BLOCKS), *ids], f"component long, node long, id {packed_type}"
    found = map_joined_shards(blocks, partitions, partial(_labelled_ids, packed_type), schema, streams_last=True)
    return found.withColumn("id", restored_id(id_type))


def _label_blocks(batches: Batches) -> Batches:
    """Pack each distinct node with its component, for the shard that holds the node's ids."""
    pieces = (
        records(LABEL_RECORD, node=numbers(nodes), component=numbers(batch[0]))
        for batch in batches
        for nodes in batch.columns[1:]
    )
    for labels in map(np.concatenate, chunked(pieces, len, LABELS_A_FLUSH)):
        distinct = labels.take(np.flatnonzero(is_first(labels["node"])))
        yield blocks_of(distinct, shard_of_node(distinct["node"]))


def _labelled_ids(id_type: str, chunks: Iterator[list[Ragged]]) -> Batches:
    # For each row with repeats, which may come in later chunks: the node that they name, its component and its node.
    repeated = np.empty((3, 0), np.int64)
    for labels, firsts, repeats in chunks:
        rows, ids = unpack_ids(firsts.values, id_type)
        first, node = collapse_copies(rows)
        labelled, has_repeats = labels.values.view(LABEL_RECORD), rows["has_repeats"] != 0
        label = positions_in(labelled["node"], node)
        component = np.where(label >= 0, np.append(labelled["component"], 0)[label], node)
        chosen = np.flatnonzero((label >= 0) | has_repeats | (np.bincount(first)[first] > 1))
        yield batch_of(component=component[chosen], node=node[chosen], id=ids.take(chosen))

        repeated = np.hstack([repeated, np.stack([rows["node"], component, node])[:, has_repeats]])
        rows, ids = unpack_ids(repeats.values, id_type)
        _, component, node = repeated[:, positions_in(repeated[0], rows["node"])]
        yield batch_of(component=component, node=node, id=ids)
        shards = shard_of_node(repeated[0])
        repeated = repeated[:, shards == shards.max(initial=0)]
