"""Splink, trained without labels: run_splink.py duckdb|spark INPUT OUT.parquet COLUMN...

One recipe for every set. Each column is compared exactly, with term frequencies, and by Jaro-Winkler similarity.
Rows are blocked on each column, or else each two columns, that gives few enough pairs. Rows are clustered at a match
probability of 0.5; with a `source` column, one to one across the sources. Writes `id` and `cluster_id`.
"""

import sys
import tempfile
from itertools import combinations

import pandas as pd
import splink
import splink.comparison_library as compare

MOST_PAIRS_A_ROW = 30
MOST_RULES = 12

backend, source, out, *columns = sys.argv[1:]
rows = pd.read_parquet(source)
is_link = "source" in rows
for column in columns:
    rows[column] = rows[column].astype("string").str.lower().str.replace(r"\W+", " ", regex=True).str.strip()
rows = rows[["id", *columns, *(["source"] if is_link else [])]].replace("", None)
columns = [column for column in columns if rows[column].notna().any()]


def pairs_in(block: tuple[str, ...]) -> int:
    sizes = rows.groupby(list(block)).size()
    return int((sizes * (sizes - 1) // 2).sum())


def affordable(blocks: list[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    return {block: pairs for block in blocks if 0 < (pairs := pairs_in(block)) <= MOST_PAIRS_A_ROW * len(rows)}


singles = affordable([(column,) for column in columns])
doubles = affordable(list(combinations([column for column in columns if (column,) not in singles], 2)))
blocks = [*singles, *sorted(doubles, key=doubles.get, reverse=True)][:MOST_RULES]

if backend == "spark":
    from pyspark.sql import SparkSession
    from splink.backends.spark import similarity_jar_location

    settings = {
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.default.parallelism": "4",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.jars": similarity_jar_location(),
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    checkpoints = tempfile.TemporaryDirectory()
    spark.sparkContext.setCheckpointDir(checkpoints.name)
    engine = splink.SparkAPI(spark_session=spark)
else:
    engine = splink.DuckDBAPI()

sides = dict(list(rows.groupby("source"))) if is_link else {"rows": rows}
model = splink.SettingsCreator(
    link_type="link_only" if is_link else "dedupe_only",
    unique_id_column_name="id",
    blocking_rules_to_generate_predictions=[splink.block_on(*block) for block in blocks],
    comparisons=[
        compare.JaroWinklerAtThresholds(column, [0.92, 0.85, 0.7]).configure(term_frequency_adjustments=True)
        for column in columns
    ],
)
tables = [engine.register(side[["id", *columns]], dataset_display_name=name) for name, side in sides.items()]
linker = splink.Linker(tables, model, log_level="ERROR")
# The prior: rows that agree on the three most varied columns, or on all but one of them, are taken for most matches.
varied = sorted(columns, key=lambda column: -rows[column].nunique())[:3]
sure = list(combinations(varied, max(1, len(varied) - 1)))
linker.training.estimate_probability_two_random_records_match([splink.block_on(*block) for block in sure], recall=0.7)
linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
first = min(blocks, key=lambda block: -rows.groupby(list(block)).ngroups)
for block in [first, *[block for block in blocks if not set(block) & set(first)][:1]]:
    linker.training.estimate_parameters_using_expectation_maximisation(splink.block_on(*block))
links = linker.inference.predict(threshold_match_probability=0.5)
if is_link:
    clusters = linker.clustering.cluster_using_single_best_links(links, list(sides), threshold_match_probability=0.5)
else:
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(links, 0.5)
clusters.as_pandas_dataframe()[["id", "cluster_id"]].to_parquet(out)
