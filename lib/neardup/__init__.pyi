# Written by tools/build_stub.py, from the models in neardup.settings.

import os
from collections.abc import Sequence
from typing import Any, Literal

from pyspark.sql import DataFrame, SparkSession

from neardup.api.dedup import DedupResult
from neardup.api.match import MatchResult
from neardup.api.sign import SignResult
from neardup.api.store import ChangesResult, ExportResult, UpdateResult
from neardup.api.store import status as status
from neardup.api.trim import TrimResult
from neardup.errors import InputError as InputError
from neardup.index.functions import estimate_jaccard as estimate_jaccard
from neardup.index.index import Index as _Index
from neardup.planning.describing import Plan
from neardup.report.explain.explanation import Explanation
from neardup.version import __version__ as __version__

class Index(_Index):
    def __init__(
        self,
        threshold: float | None = None,
        *,
        column: str | Sequence[str] | None = "text",
        within: str | Sequence[str] | None = None,
        method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
        max_distance: float | None = None,
        recall: float | None = 0.99,
        bands: int | None = None,
        rows_per_band: int | None = None,
        seed: int | None = 1,
        unit: Literal["word", "char", "byte"] | None = "word",
        ngram: int | None = 5,
        punctuation: Literal["none", "numbers", "all"] | None = "numbers",
        preset: Literal["records", "texts", "products"] | None = None,
        weights: str | None = "none",
        record_rule: Literal["tied", "joined"] | None = "tied",
        chat_rule: Literal["parts", "text", "joined"] | None = "parts",
        number_rule: Literal["value", "spelling"] | None = "value",
        numbers_must_match: bool | None = False,
    ) -> None: ...

def compact(
    spark: SparkSession,
    store: str,
    *,
    quiet: bool | None = False,
    single_writer: bool | None = False,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
) -> dict[str, Any]:
    """Merge a store's files and purge its deleted and replaced rows. Returns counts."""

def dedup(
    rows: DataFrame,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    keep: str | None = None,
    one_per_cluster: bool | None = False,
    copies_column: str | None = None,
    fill_blanks: bool | None = False,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
) -> DedupResult:
    """Cluster the near-duplicates in `rows`. Options are those of `neardup dedup`, with underscores."""

def delete(
    ids: DataFrame,
    store: str,
    *,
    quiet: bool | None = False,
    single_writer: bool | None = False,
    batch_id: str | int,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
) -> ChangesResult:
    """Take the rows with these ids out of a store. Options are those of `neardup delete`."""

def explain(
    spark: SparkSession,
    output: str | os.PathLike[str],
    row_id: object,
    other_id: object = None,
    *,
    show: str | Sequence[str] | None = None,
    input: str | None = None,
    reference: str | None = None,
    read_option: str | Sequence[str] | None = None,
) -> Explanation:
    """Explain why a row of a command's OUTPUT, or of a store, was kept or dropped; or why two did or did not match."""

def export(
    spark: SparkSession,
    store: str,
    scratch: str | None = None,
    *,
    quiet: bool | None = False,
    max_comparisons: int | None = 1000000000,
) -> ExportResult:
    """Read a store's current clusters."""

def jaccard(
    a: Any,
    b: Any,
    *,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
) -> float:
    """Measure the exact similarity of two texts, chats, tag lists or records. A value without tokens gives 0.

    >>> jaccard("red kite flying", "Red kite, landing", ngram=1)
    0.5"""

def match(
    rows: DataFrame,
    reference: DataFrame | str,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    reference_select: str | Sequence[str] | None = None,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
    top: int | None = 1,
    one_to_one: bool | None = False,
    containment: bool | None = False,
) -> MatchResult:
    """Find each row's best match in a DataFrame, or in the store at a path. Options are those of `neardup match`."""

def plan(
    rows: DataFrame,
    against: DataFrame | None = None,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    keep: str | None = None,
    one_per_cluster: bool | None = False,
    copies_column: str | None = None,
    fill_blanks: bool | None = False,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    reference_select: str | Sequence[str] | None = None,
    hashes: int | None = None,
    sample: int | None = 10000,
    hide_text: bool | None = False,
    top: int | None = 1,
    containment: bool | None = False,
) -> Plan:
    """Estimate what `dedup`, or `match` against a reference, would find and cost. Options are `neardup plan`'s."""

def rollback(
    spark: SparkSession,
    store: str,
    to: str,
    *,
    quiet: bool | None = False,
    single_writer: bool | None = False,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
    undo_deletes: bool | None = False,
) -> ChangesResult:
    """Restore a store to its state after the batch `to`. Options are those of `neardup rollback`."""

def sign(
    rows: DataFrame,
    salt: str | bytes,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    quiet: bool | None = False,
    scratch: str | None = None,
) -> SignResult:
    """Compute ids and keyed signatures, which `dedup` and `match` take in place of text."""

def signature(
    text: Any,
    salt: str | bytes | None = None,
    *,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
) -> bytes:
    """Sign a text, chat, tags or record as `neardup sign` does. Without a salt, anyone can test guesses at it.

    An iterator, such as an open file, is read as the pieces of one text."""

def sync(
    spark: SparkSession,
    source: str,
    store: str,
    target: str,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    keep: str | None = None,
    one_per_cluster: bool | None = False,
    copies_column: str | None = None,
    fill_blanks: bool | None = False,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    single_writer: bool | None = False,
    batch_id: str | int | None = "sync",
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
    format: Literal["parquet", "orc", "json", "csv", "tsv", "excel", "text", "lines", "arrow"] | None = None,
    read_option: str | Sequence[str] | None = None,
    generate_ids: bool | None = False,
) -> ChangesResult:
    """Make the table `target` equal to `source` without its duplicates. Options are those of `neardup sync`."""

def trim(
    rows: DataFrame,
    against: DataFrame | None = None,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    reference_select: str | Sequence[str] | None = None,
    keep: str | None = None,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    lines: bool | None = False,
    sentences: bool | None = False,
    min_tokens: int | None = None,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    drop_over: float | None = None,
    min_remaining: int | None = None,
    scratch: str | None = None,
) -> TrimResult:
    """Cut repeated passages out of `rows`, or those that `against` holds. Options are those of `neardup trim`."""

def update(
    rows: DataFrame,
    store: str,
    *,
    id_column: str | None = "id",
    where: str | None = None,
    select: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = "text",
    within: str | Sequence[str] | None = None,
    method: Literal["minhash", "superminhash", "simhash", "hamming", "cosine", "euclidean"] | None = "minhash",
    threshold: float | None = 0.8,
    max_distance: float | None = None,
    recall: float | None = 0.99,
    bands: int | None = None,
    rows_per_band: int | None = None,
    seed: int | None = 1,
    unit: Literal["word", "char", "byte"] | None = "word",
    ngram: int | None = 5,
    punctuation: Literal["none", "numbers", "all"] | None = "numbers",
    preset: Literal["records", "texts", "products"] | None = None,
    weights: str | None = "none",
    record_rule: Literal["tied", "joined"] | None = "tied",
    chat_rule: Literal["parts", "text", "joined"] | None = "parts",
    number_rule: Literal["value", "spelling"] | None = "value",
    numbers_must_match: bool | None = False,
    keep: str | None = None,
    one_per_cluster: bool | None = False,
    copies_column: str | None = None,
    fill_blanks: bool | None = False,
    max_empty_fraction: float | None = None,
    min_rows: int | None = None,
    max_drop_fraction: float | None = None,
    quiet: bool | None = False,
    single_writer: bool | None = False,
    batch_id: str | int,
    scratch: str | None = None,
    max_comparisons: int | None = 1000000000,
) -> UpdateResult:
    """Add a batch to the store at a path, or start one there. Options are those of `neardup update`."""
