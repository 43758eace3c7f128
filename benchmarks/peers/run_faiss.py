"""Pairs by faiss's inverted lists: run_faiss.py INPUT OUT.npy METHOD LIMIT PROBES [REFERENCE]

OUT holds pairs of row numbers. Against a reference, a row gets its ten best.
"""

import math
import sys
from pathlib import Path

import faiss
import numpy as np
import pyarrow.parquet as pq

source, out, method, limit, probes, *reference = sys.argv[1:]


def read(path: str) -> np.ndarray:
    lists = pq.read_table(path, columns=["vector"])["vector"].combine_chunks()
    vectors = lists.flatten().to_numpy().reshape(len(lists), -1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if method == "cosine" else vectors


queries = read(source)
held = read(*reference) if reference else queries
metric, radius = (
    (faiss.METRIC_INNER_PRODUCT, float(limit)) if method == "cosine" else (faiss.METRIC_L2, float(limit) ** 2)
)
index = faiss.index_factory(held.shape[1], f"IVF{math.isqrt(len(held))},Flat", metric)
index.train(held)
index.add(held)
index.nprobe = int(probes)
if reference:
    scores, partners = index.search(queries, 10)
    rows, places = np.nonzero(scores >= radius if method == "cosine" else scores <= radius)
    pairs = np.column_stack([rows, partners[rows, places]])
else:
    ends, _, partners = index.range_search(queries, radius)
    pairs = np.column_stack([np.arange(len(queries)).repeat(np.diff(ends.astype(int))), partners])
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
np.save(Path(out), pairs)
