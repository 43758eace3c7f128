"""How TARGET is laid out when it is created or rewritten: its partitions and its properties."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from neardup.io.lake.delta import DeltaSnapshot
from neardup.names import quoted
from neardup.sql.columns import with_unnamed_values
from neardup.sql.parsing import names_in

# Delta takes a column with such a name only if it may call it something else in the files.
_ODD_NAME = re.compile(r'"name": ?"[^"]*([ ,;{}()=]|\\[nt])')
# Delta keeps these itself, and refuses to be given them.
_INTERNAL = re.compile(r"delta\.(columnMapping\.maxColumnId|rowTracking\.materialized|inCommitTimestampEnablement)")
_NAMES_COLUMNS = re.compile(r"delta\.(constraints\.|dataSkippingStatsColumns)")


class TableLayout(NamedTuple):
    clause: str
    properties: dict[str, str]
    notes: list[str]


def iceberg_layout(rows: DataFrame, partitioning: Sequence[str], _before: object) -> TableLayout:
    """Lay out an Iceberg table. One that is replaced keeps its properties by itself."""
    has_variants = '"variant"' in rows.schema.json().replace('"name":"variant"', "")
    return TableLayout(_clause("PARTITIONED", partitioning), {"format-version": "3"} if has_variants else {}, [])


def delta_layout(rows: DataFrame, partitioning: Sequence[str], before: DeltaSnapshot | None) -> TableLayout:
    """Lay out a Delta table, which partitions by whole columns only, and on replacing keeps no property by itself."""
    names = [name for term in partitioning for name in rows.columns if quoted(name) == term]
    unnamed = with_unnamed_values(rows, names)
    notes = [f'TARGET is not partitioned by "{name}", whose empty values Delta would read as null.' for name in unnamed]
    terms = [quoted(name) for name in names if name not in unnamed and len(names) < len(rows.columns)]
    clause, properties = _clause("PARTITIONED", terms), {}
    if before:
        gone = set(map(str.lower, before.rows.columns)) - set(map(str.lower, rows.columns))
        for key, value in before.properties.items():
            if _NAMES_COLUMNS.match(key) and gone.intersection(names_in(value)):
                notes.append(f"TARGET has lost its property {key}, which named a column that SOURCE no longer has.")
            elif not _INTERNAL.match(key):
                properties[key] = value
        if clustering := before.detail.asDict().get("clusteringColumns"):
            clause = _clause("CLUSTER", [term for term in clustering if not gone.intersection(names_in(term))])
    if _ODD_NAME.search(rows.schema.json()):
        properties.setdefault("delta.columnMapping.mode", "name")
    return TableLayout(clause, properties, notes)


def _clause(word: str, terms: Sequence[str]) -> str:
    return f"{word} BY ({', '.join(terms)})" if terms else ""
