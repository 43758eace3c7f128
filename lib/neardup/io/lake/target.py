"""The table that `sync` keeps. Each way of writing to it is one commit, so that readers see all of a run or none."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from neardup.errors import InputError
from neardup.io.filesystem import filesystem_for
from neardup.io.lake.delta import name_of_folder
from neardup.io.lake.snapshot import Snapshot, explaining_missing_runtime
from neardup.io.readers.errors import headline
from neardup.io.readers.table import Table, open_table
from neardup.names import OURS, TABLE_PREFIX, quoted

OWNER = "neardup.store"
GONE = f"{OURS}gone"
# Delta takes a column with such a name only if it may call it something else in the files.
_ODD_NAME = re.compile(r'"name": ?"[^"]*([ ,;{}()=]|\\[nt])')


class Target:
    def __init__(self, spark: SparkSession, location: str) -> None:
        """Touches nothing."""
        self.spark, self.is_folder = spark, not location.startswith(TABLE_PREFIX)
        self.location = filesystem_for(spark, location).qualify(location) if self.is_folder else location
        self.name = name_of_folder(self.location) if self.is_folder else location.removeprefix(TABLE_PREFIX)
        self.table = self._open()

    def _open(self) -> Table | None:
        with self._explaining():
            is_absent = not self.is_folder and not self.spark.catalog.tableExists(self.name)
            return None if is_absent else open_table(self.spark, self.location, {})

    @property
    def pinned(self) -> Snapshot | None:
        return self.table.pinned if self.table else None

    def roots(self) -> tuple[str, ...]:
        return self.table.roots() if self.table else (self.location,) if self.is_folder else ()

    def require_ours(self, store_id: str | None, was_begun: bool) -> None:
        """A first run that was killed, which `was_begun` tells of, leaves files that no commit names."""
        if self.table:
            is_ours = bool(store_id and self.pinned and self.pinned.properties.get(OWNER) == store_id)
        elif self.is_folder and not was_begun:
            files = filesystem_for(self.spark, self.location)
            entry = files.entry(self.location)
            is_ours = not entry or (entry.is_folder and not files.children(self.location))
        else:
            is_ours = True
        if not is_ours:
            raise InputError(
                f"TARGET {self.location} exists, and `sync` did not create it from this store, so it is left alone. "
                "Name a new table or folder."
            )

    def replace(self, rows: DataFrame, partitioning: Sequence[str], store_id: str) -> None:
        """Create the table, or give it other columns or rows."""
        kind = self.pinned.format if self.pinned else self._format_of_catalog()
        terms = [term for term in partitioning if kind == "iceberg" or term.startswith("`")]  # Delta has no transforms
        properties = (self.pinned.properties if self.pinned and kind == "delta" else {}) | {OWNER: store_id}
        if kind == "delta" and _ODD_NAME.search(rows.schema.json()):
            properties["delta.columnMapping.mode"] = "name"
        pairs = ", ".join(
            f"{_text(key)} = {_text(value)}" for key, value in properties.items() if "maxColumnId" not in key
        )
        layout = f"PARTITIONED BY ({', '.join(terms)})" if terms and len(terms) < len(rows.columns) else ""
        # Delta takes any folder with files for a table, also where a killed run left them.
        is_there = self.table or (self.is_folder and filesystem_for(self.spark, self.location).children(self.location))
        create = f"CREATE {'OR REPLACE ' if is_there else ''}TABLE {self.name} USING {kind} {layout}"
        # Delta would refuse the files that a killed run left in a catalog's folder, so there the table comes first.
        is_two_steps = kind == "delta" and not self.is_folder and not self.table
        with self._writing(rows.limit(0) if is_two_steps else rows) as view:
            self.spark.sql(f"{create} TBLPROPERTIES ({pairs}) AS SELECT * FROM {view}")
        if is_two_steps:
            self.append(rows)

    def append(self, rows: DataFrame) -> None:
        with self._writing(rows) as view:
            self.spark.sql(f"INSERT INTO {self.name} SELECT * FROM {view}")

    def merge(self, rows: DataFrame, gone: DataFrame, id_column: str) -> None:
        """Insert or replace `rows`, and delete the rows with the ids in `gone`."""
        names, key = list(map(quoted, rows.columns)), quoted(id_column)
        gone = gone.select(F.col("id").cast(rows.schema[id_column].dataType).alias(id_column), F.lit(True).alias(GONE))
        with self._writing(rows.withColumn(GONE, F.lit(False)).unionByName(gone, allowMissingColumns=True)) as view:
            self.spark.sql(
                f"""MERGE INTO {self.name} old USING {view} new ON old.{key} = new.{key}
                WHEN MATCHED AND new.{GONE} THEN DELETE
                WHEN MATCHED THEN UPDATE SET {", ".join(f"old.{name} = new.{name}" for name in names)}
                WHEN NOT MATCHED AND NOT new.{GONE}
                THEN INSERT ({", ".join(names)}) VALUES ({", ".join(f"new.{name}" for name in names)})"""
            )

    def _format_of_catalog(self) -> str:
        if self.is_folder:
            return "delta"
        catalogs = (self.name.split(".")[0].strip("`"), self.spark.catalog.currentCatalog())
        classes = (self.spark.conf.get(f"spark.sql.catalog.{name}", None) for name in catalogs)
        return "iceberg" if "iceberg" in next(filter(None, classes), "").lower() else "delta"

    @contextmanager
    def _writing(self, rows: DataFrame) -> Iterator[str]:
        """Yields a name for the rows in SQL."""
        view = f"neardup_{uuid.uuid4().hex}"
        rows.createTempView(view)
        try:
            with self._explaining():
                yield view
        finally:
            self.spark.catalog.dropTempView(view)
        self.table = self._open()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with explaining_missing_runtime():
                yield
        except AnalysisException as error:
            raise InputError(f"cannot write TARGET {self.location}: {headline(error)}.") from None


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
