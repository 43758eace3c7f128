"""Spark MLlib's MinHashLSH with its exact-distance self-join: run_mllib.py INPUT OUT.parquet

Writes pairs (id_a, id_b), not clusters: MLlib has no clustering step for them.
"""

import sys

from pyspark.ml import Pipeline
from pyspark.ml.feature import HashingTF, MinHashLSH, NGram, RegexTokenizer
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

source, out = sys.argv[1:]
spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.driver.memory", "12g")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "8")
    .getOrCreate()
)
rows = spark.read.parquet(source)
steps = [
    RegexTokenizer(inputCol="text", outputCol="words", pattern=r"(?U)[^\p{L}\p{N}]+"),
    NGram(n=5, inputCol="words", outputCol="shingles"),
    HashingTF(inputCol="shingles", outputCol="features", numFeatures=1 << 30, binary=True),
]
sets = Pipeline(stages=steps).fit(rows).transform(rows).where(F.size("shingles") > 0).select("id", "features")
model = MinHashLSH(inputCol="features", outputCol="hashes", numHashTables=3, seed=1).fit(sets)  # 99% at 0.8
pairs = model.approxSimilarityJoin(sets, sets, 0.2)
pairs.select(F.col("datasetA.id").alias("id_a"), F.col("datasetB.id").alias("id_b")).where("id_a < id_b").write.mode(
    "overwrite"
).parquet(out)
