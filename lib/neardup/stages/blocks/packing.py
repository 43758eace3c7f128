"""From the rows that a task has signed to `SIGNED`."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from neardup.engine.blocks import SHARD_BITS, block_batch, by_shard, shard_of
from neardup.kernels.search.buckets import band_entries, short_digests
from neardup.methods.signing import SignedBatch
from neardup.rows.counts import SHORT_ROW_SHINGLES, RowCounts
from neardup.stages.blocks.layout import ID_RECORD, collapse_copies, pack_ids, records, row_record, shard_of_node


def signed_blocks(
    about: Mapping[str, np.ndarray], signed: SignedBatch, nodes: np.ndarray, is_reference: bool
) -> pa.RecordBatch:
    """Explode the band keys, and pack them with the other records. `about` has the other columns that `sign` read."""
    sizes, id_hashes, ids = signed.features.sizes, about["id_hash"], about["id"]
    # An input row must not be collapsed into its copy in the reference.
    rest = ~signed.digest_rest if is_reference else signed.digest_rest
    rows = records(ID_RECORD, digest=signed.digest, digest_rest=rest, node=nodes)
    first, rows["node"] = collapse_copies(rows)
    is_first, rows["has_repeats"] = rows["node"] == nodes, np.bincount(first, minlength=len(first)) > 1
    firsts, repeats = np.flatnonzero(is_first & (sizes > 0)), np.flatnonzero(~is_first & (sizes > 0))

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
