"""A store's table of band keys, and the probe that finds which stored rows share a key with a batch.

Keys are kept in blocks, since the JVM would take longer over each row than the search does. A block is a matrix of
words with a row for each stored row: the hash of its id, then its band keys, or else its code.
"""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import DataFrame

from neardup.engine.batches import Batches, batch_of, map_batches, numbers
from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.kernels.core.grouping import as_words
from neardup.kernels.core.ragged import Ragged, from_arrow, to_arrow
from neardup.methods.base import Method
from neardup.methods.signing import SignedBatch, for_search, sign_values
from neardup.methods.stored import FromFeatures
from neardup.rows.bloom import BLOOM_KEY, BloomFilter, filters_for, scan_with_filters
from neardup.rows.reread import id_hash
from neardup.stages.signing.features import features_as_values
from neardup.stages.vectors.search import near_a_code
from neardup.store.manifest import Store
from neardup.store.state import Manifest
from neardup.store.tables import live_rows, read_table

BLOCK_WORDS = 4096
# Each Bloom filter costs a scan of the blocks. Past this many, one shuffle of them is cheaper.
MOST_FILTERS = 8


def key_blocks(rows: DataFrame, method: Method) -> DataFrame:
    """Sign `id`, `value` and `within` into blocks of keys."""

    def pack(batches: Batches) -> Batches:
        for batch in batches:
            pieces = sign_values(batch["value"], numbers(batch["within"]), method, for_search)
            signed = SignedBatch.joined([piece.only_sizes() for piece in pieces])
            hashes, keys = as_words(numbers(batch["id_hash"])), signed.sketch if method.coder else signed.keys
            matrix = np.column_stack([hashes, keys])[signed.features.sizes > 0]
            starts = np.arange(0, len(matrix), max(1, BLOCK_WORDS // matrix.shape[1])) * matrix.shape[1]
            yield batch_of(block=to_arrow(Ragged(matrix.reshape(-1), np.append(starts, matrix.size))))

    return map_batches(rows.select(id_hash().alias("id_hash"), "value", "within"), pack, "block binary", wide="value")


def stored_keys(rows: DataFrame, method: Method) -> DataFrame:
    """Make the key blocks of rows that have their `features`."""
    return key_blocks(features_as_values(rows), FromFeatures(method))


def sharing_a_key_with(workspace: Workspace, store: Store, state: Manifest, wanted: Counted) -> DataFrame:
    """List the `id_hash` of every stored row that may be linked to the rows with these key blocks. One may repeat.

    A false positive brings its whole cluster into the batch's work, so the filters are precise.
    """
    method, stored = state.layout.method(), read_table(store, state, "keys")
    if method.coder:
        if not state.layout.has_codes:  # until the first compaction
            stored = stored_keys(live_rows(store, state), method)
        return near_a_code(wanted, Counted(stored, state.live_rows + state.removed_rows), method.coder)
    keys = Counted(wanted.frame.toDF(BLOOM_KEY), wanted.rows * (method.bands + 1))
    if filters_for(keys.rows, is_precise=True) <= MOST_FILTERS:
        return scan_with_filters(workspace, keys, lambda bloom, _: _passing(stored, bloom, method.bands), True)
    distinct = _exploded(wanted.frame, method.bands).select("key").distinct()
    return _exploded(stored, method.bands).join(distinct, "key", "left_semi").select("id_hash").distinct()


def _matrices(batches: Batches, bands: int) -> Iterator[np.ndarray]:
    return (from_arrow(batch["block"], np.uint64).values.reshape(-1, bands + 1) for batch in batches)


def _exploded(blocks: DataFrame, bands: int) -> DataFrame:
    def explode(batches: Batches) -> Batches:
        for rows in _matrices(batches, bands):
            yield batch_of(id_hash=rows[:, 0].repeat(bands).view(np.int64), key=rows[:, 1:].ravel().view(np.int64))

    return map_batches(blocks, explode, "id_hash long, key long", wide="block")


def _passing(blocks: DataFrame, bloom: BloomFilter, bands: int) -> DataFrame:
    def probe(batches: Batches) -> Batches:
        has_key = bloom.test()
        return (batch_of(id_hash=rows[has_key(rows), 0].view(np.int64)) for rows in _matrices(batches, bands))

    return map_batches(blocks, probe, "id_hash long", wide="block")
