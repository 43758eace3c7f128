"""What benchmarks/vectors.py compares against: blocked brute force in numpy, and MLlib.

    python benchmarks/vector_peers.py numpy INPUT OUTPUT METHOD LIMIT
    python benchmarks/vector_peers.py mllib INPUT OUTPUT METHOD LIMIT TABLES BUCKET_LENGTH

Both write the pairs that they find as Parquet, and neither clusters them.
"""

import math
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

BLOCK = 2048


def as_points(values: np.ndarray, method: str, limit: float) -> tuple[np.ndarray, float]:
    """Every measure as a Euclidean one: the points, and the greatest distance between them."""
    if method == "hamming":
        return np.unpackbits(values, axis=1).astype(float), math.sqrt(limit)
    points = values.astype(float)
    if method == "cosine":
        return points / np.linalg.norm(points, axis=1, keepdims=True), math.sqrt(2 - 2 * limit)
    return points, limit


def brute_force(points: np.ndarray, radius: float) -> np.ndarray:
    """All pairs within the radius, smaller row first: found in float32 with a margin, then checked in float64."""
    rough = points.astype(np.float32)
    halves = (rough * rough).sum(axis=1) * np.float32(0.5 - 1e-4) - np.float32(radius**2 / 4)
    found = []
    for first in range(0, len(points), BLOCK):
        for second in range(first, len(points), BLOCK):
            products = rough[first : first + BLOCK] @ rough[second : second + BLOCK].T
            products -= halves[second : second + BLOCK]
            near = np.argwhere(products >= halves[first : first + BLOCK, None]) + np.array([first, second])
            near = near[near[:, 0] < near[:, 1]]
            found.append(near[within(points, near, radius)])
    return np.concatenate(found)


def within(points: np.ndarray, pairs: np.ndarray, radius: float) -> np.ndarray:
    parts = np.array_split(pairs, len(pairs) // BLOCK + 1)
    return np.concatenate(
        [np.linalg.norm(points[a] - points[b], axis=1) <= radius for a, b in map(np.transpose, parts)]
    )


def components(pairs: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the first of its component."""
    labels = connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (rows, rows)), directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


def tune_mllib(points: np.ndarray, radius: float, truth: np.ndarray, recall: float) -> tuple[int, float]:
    """The tables and bucket length that join the fewest rows at this recall, simulated on the true answer."""
    lines = np.random.default_rng(0).normal(size=(points.shape[1], 240))
    projections = points @ (lines / np.linalg.norm(lines, axis=0))
    choices = []
    for length in radius / math.sqrt(points.shape[1]) * 2 ** np.arange(0, 9, 0.5):
        cells = np.floor(projections / length)
        missed = (cells[truth[:, 0]] != cells[truth[:, 1]]).mean(axis=1)
        joined = np.mean([(np.unique(line, return_counts=True)[1] ** 2.0).sum() for line in cells.T])
        enough = [tables for tables in range(1, 30) if 1 - (missed**tables).mean() >= recall]
        choices += [(tables * joined, tables, float(length)) for tables in enough[:1]]
    return min(choices)[1:]


def run_numpy(source: str, output: str, method: str, limit: float) -> None:
    column = pq.read_table(source)["value"].combine_chunks()
    pairs = brute_force(*as_points(column.flatten().to_numpy().reshape(len(column), -1), method, limit))
    Path(output).mkdir(exist_ok=True)
    pq.write_table(pa.table({"id_a": pairs[:, 0], "id_b": pairs[:, 1]}), Path(output, "pairs.parquet"))


def run_mllib(source: str, output: str, method: str, limit: float, tables: float, bucket_length: float) -> None:
    from pyspark.ml.feature import BucketedRandomProjectionLSH, Normalizer
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "8g")
    spark = builder.config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "8").getOrCreate()
    rows = spark.read.parquet(source).select("id", array_to_vector("value").alias("point"))
    if method == "cosine":
        rows = Normalizer(inputCol="point", outputCol="unit").transform(rows).selectExpr("id", "unit as point")
        limit = math.sqrt(2 - 2 * limit)
    model = BucketedRandomProjectionLSH(
        inputCol="point", outputCol="hashes", numHashTables=int(tables), bucketLength=bucket_length, seed=1
    ).fit(rows)
    hashed = model.transform(rows).cache()
    pairs = model.approxSimilarityJoin(hashed, hashed, limit).selectExpr("datasetA.id id_a", "datasetB.id id_b")
    pairs.where("id_a < id_b").write.parquet(output, mode="overwrite")
    spark.stop()


if __name__ == "__main__":
    (run_numpy if sys.argv[1] == "numpy" else run_mllib)(*sys.argv[2:5], *map(float, sys.argv[5:]))
