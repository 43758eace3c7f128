"""The table that `sync` keeps. Each way of writing to it is one commit, so that readers see all of a run or none."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import NullType

from neardup.engine.settings import setting_of
from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.lake.delta import DeltaSnapshot, name_of_folder
from neardup.io.lake.snapshot import Snapshot, explaining_missing_runtime
from neardup.io.readers.errors import headline
from neardup.io.readers.table import Table, open_table
from neardup.names import OURS, TABLE_PREFIX, quoted
from neardup.sql.columns import with_unnamed_values
from neardup.store.sync.table_layout import delta_layout, iceberg_layout

OWNER = "neardup.store"
GONE = f"{OURS}gone"
_VARCHAR = "__CHAR_VARCHAR_TYPE_STRING"
# How Delta names a rule that a write breaks, and how to lift it.
_RULES = {
    r"CHECK constraint (\w+) .*violated": r"DROP CONSTRAINT \1",
    "DELTA_CANNOT_MODIFY_APPEND_ONLY": "SET TBLPROPERTIES (delta.appendOnly = false)",
}


class EmptyPartitionValueError(Exception):
    """A row cannot be written to TARGET as it is partitioned."""


class Target:
    def __init__(self, spark: SparkSession, location: str) -> None:
        """Open TARGET, if it exists, and touch nothing."""
        self.spark, self.is_folder = spark, not location.startswith(TABLE_PREFIX)
        self.location = filesystem_for(spark, location).qualify(location) if self.is_folder else location
        self.name = name_of_folder(self.location) if self.is_folder else location.removeprefix(TABLE_PREFIX)
        self.table, self._is_undisturbed = self._open(), True

    def _open(self) -> Table | None:
        with self._explaining():
            is_absent = not self.is_folder and not self.spark.catalog.tableExists(self.name)
            return None if is_absent else open_table(self.spark, self.location, {})

    @property
    def pinned(self) -> Snapshot | None:
        return self.table.pinned if self.table else None

    def roots(self) -> tuple[str, ...]:
        return self.table.roots() if self.table else (self.location,) if self.is_folder else ()

    @property
    def identity(self) -> str | None:
        """The identity of the version that this run found or made. None if another writer may have come between."""
        return self.pinned.identity if self.pinned and self._is_undisturbed else None

    def require_writable(self, store_id: str | None, was_begun: bool) -> None:
        """Refuse a TARGET that is not this store's. `was_begun` tells of a killed first run, which leaves files."""
        if self.table:
            is_ours = bool(store_id and self.pinned and self.pinned.properties.get(OWNER) == store_id)
        else:
            is_ours = was_begun or not self._has_files()
        if not is_ours:
            raise InputError(
                f"TARGET {self.location} exists or has files, and `sync` did not create it from this store, so it is "
                "left alone. Name a new table or folder."
            )
        if self.pinned and self.pinned.properties.get("write.wap.enabled", "").lower() == "true":
            for setting in filter(lambda key: setting_of(self.spark, key), ("spark.wap.id", "spark.wap.branch")):
                raise InputError(
                    f"TARGET {self.location} has write.wap.enabled, so under {setting} a write would only be staged. "
                    f"Run `sync` without {setting}."
                )

    def has_columns(self, names: Sequence[str]) -> bool:
        """Whether TARGET has these columns, and no limit on the length of a text."""
        return bool(self.table and self.table.rows.columns == names and _VARCHAR not in self.table.rows.schema.json())

    @staticmethod
    def storable(rows: DataFrame) -> DataFrame:
        """Give every column a type, and of its metadata only the comment: a varchar's limit may rise in SOURCE."""
        return rows.select(
            *(
                F.col(quoted(field.name))
                .cast("string" if isinstance(field.dataType, NullType) else field.dataType)
                .alias(field.name, metadata={"comment": field.metadata.get("comment", "")})
                for field in rows.schema
            )
        )

    def replace(self, rows: DataFrame, partitioning: Sequence[str], store_id: str) -> list[str]:
        """Create the table, or give it other columns or rows. Returns notes on what it could not keep."""
        kind, rows = self.pinned.format if self.pinned else self._format_of_catalog(), self.storable(rows)
        before = self.pinned if isinstance(self.pinned, DeltaSnapshot) else None
        layout, properties, notes = (delta_layout if kind == "delta" else iceberg_layout)(rows, partitioning, before)
        pairs = ", ".join(f"{_text(key)} = {_text(value)}" for key, value in (properties | {OWNER: store_id}).items())
        if not self.table and not self.is_folder and (folder := self._folder()) and self._has_files():
            filesystem_for(self.spark, folder).delete(folder)  # a killed run's, which Delta's catalog would refuse
        # By its path, Delta takes any folder with files for a table.
        create = f"CREATE {'OR REPLACE ' if self.table or self._has_files() else ''}TABLE {self.name} USING {kind}"
        with self._writing(rows, may_recover=False) as view:
            self.spark.sql(f"{create} {layout} TBLPROPERTIES ({pairs}) AS SELECT * FROM {view}")
        return notes

    def append(self, rows: DataFrame) -> None:
        self._require_named_partitions(rows)
        with self._writing(rows) as view:
            self.spark.sql(f"INSERT INTO {self.name} SELECT * FROM {view}")

    def merge(self, rows: DataFrame, gone: DataFrame, id_column: str) -> None:
        """Insert or replace `rows`, and delete the rows with the ids in `gone`."""
        self._require_named_partitions(rows)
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

    def _require_named_partitions(self, rows: DataFrame) -> None:
        if isinstance(self.pinned, DeltaSnapshot) and with_unnamed_values(rows, self.pinned.detail["partitionColumns"]):
            raise EmptyPartitionValueError

    def _folder(self) -> str | None:
        """Find where a new Delta table's files will lie, unless its catalog chooses that."""
        if self.is_folder:
            return self.location
        *namespace, table = [part.strip("`") for part in re.findall("`[^`]+`|[^.]+", self.name)]
        catalog = namespace[0] if namespace[1:] else self.spark.catalog.currentCatalog()
        if catalog != "spark_catalog" or self._format_of_catalog() != "delta":
            return None
        with self._explaining():
            database = self.spark.catalog.getDatabase(
                ".".join(map(quoted, namespace)) or self.spark.catalog.currentDatabase()
            )
        return database.locationUri and f"{unquote(database.locationUri).rstrip('/')}/{table.lower()}"

    def _has_files(self) -> bool:
        if not (folder := self._folder()):
            return False
        files = filesystem_for(self.spark, folder)
        entry = files.entry(folder)
        return bool(entry and (not entry.is_folder or files.children(folder)))

    def _format_of_catalog(self) -> str:
        if self.is_folder:
            return "delta"
        catalogs = (self.name.split(".")[0].strip("`"), self.spark.catalog.currentCatalog())
        classes = (setting_of(self.spark, f"spark.sql.catalog.{name}") for name in catalogs)
        return "iceberg" if "iceberg" in next(filter(None, classes), "").lower() else "delta"

    @contextmanager
    def _writing(self, rows: DataFrame, may_recover: bool = True) -> Iterator[str]:
        """Yield a name for the rows in SQL. With `may_recover`, a failure is left for a rewrite to mend."""
        view = f"neardup_{uuid.uuid4().hex}"
        rows.createTempView(view)
        try:
            with self._explaining(may_recover):
                yield view
        finally:
            self.spark.catalog.dropTempView(view)
        before, self.table = self.pinned, self._open()
        self._is_undisturbed = not before or bool(self.pinned and self.pinned.follows(before.version))

    @contextmanager
    def _explaining(self, may_recover: bool = False) -> Iterator[None]:
        try:
            with explaining_missing_runtime():
                yield
        except Exception as error:
            # Spark's own message would quote the values that break a rule.
            for sign, remedy in _RULES.items():
                if found := re.search(sign, str(error)):
                    raise InputError(
                        f"a rule that TARGET's owner set forbids this write. Mend SOURCE, or lift the rule with "
                        f"ALTER TABLE {self.name} {found.expand(remedy)}"
                    ) from None
            if isinstance(error, AnalysisException) and not may_recover:
                raise InputError(f"cannot write TARGET {self.location}: {headline(error)}.") from None
            raise


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
