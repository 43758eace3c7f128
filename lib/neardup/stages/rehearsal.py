"""A tiny default job without Spark. A process that has run it forks workers whose kernels are loaded already."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from neardup.kernels.buckets import ENTRY_WORDS, bucket_members, keyed_by_members, pack_entries
from neardup.kernels.components import label_components
from neardup.kernels.hot import connecting_links
from neardup.kernels.measures import measure_pairs
from neardup.kernels.ragged import from_arrow
from neardup.kernels.verdicts import sweep
from neardup.methods import build_method
from neardup.settings.likeness import Likeness
from neardup.stages.sign import sign_partition

TEXTS = [b"the same few words", b"the same few words", "Grüße, 世界".encode()]
BUDGET = 100


def rehearse() -> Iterator[None]:
    """Pauses after each stage, so that the caller can stop once real work has come."""
    method, rows = build_method(Likeness.of()), np.arange(len(TEXTS))
    batch = pd.Series(TEXTS), pd.Series(rows >= 0), pd.Series(0 * rows)
    [signed] = sign_partition(iter([batch]), method, with_features=True)
    yield
    linking = method.signed_rows(from_arrow(pa.array(signed["features"]), np.uint64))
    keyed_by_members(bucket_members(pack_entries(linking.keys, rows, rows, 1).values.reshape(-1, ENTRY_WORDS)))
    yield
    measure_pairs(method.rule.measure, linking.features, rows, rows)
    yield
    links, _ = connecting_links(linking, BUDGET, BUDGET)
    yield
    label_components(links.a, links.b)
    sweep(rows, links, rows, linking, BUDGET)
