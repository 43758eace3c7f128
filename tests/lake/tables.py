"""A source table to change and a target to read, in each format. Targets are read by libraries other than Spark."""

import uuid

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

SCHEMA = pa.schema([("id", pa.int64()), ("text", pa.string()), ("shop", pa.string()), ("views", pa.int64())])


class Tables:
    def __init__(self, spark, warehouse):
        self.spark, self.schema, self.namespace = spark, SCHEMA, f"n{uuid.uuid4().hex[:8]}"
        self.folder = warehouse / self.namespace

    def view_of(self, rows, deleted=()):
        lines = [row | {"gone": False} for row in rows] + [{"id": row, "gone": True} for row in deleted]
        table = pa.Table.from_pylist(lines, self.schema.append(pa.field("gone", pa.bool_())))
        self.folder.mkdir(exist_ok=True)
        file = self.folder / f"{uuid.uuid4().hex}.parquet"
        pq.write_table(table, file)
        self.spark.read.parquet(str(file)).createOrReplaceTempView("night")

    def change(self, rows, deleted=()):
        self.view_of(rows, deleted)
        self.spark.sql(
            f"""MERGE INTO {self.name} old USING night ON old.id = night.id WHEN MATCHED AND gone THEN DELETE
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
        )

    def add_column(self, name):
        self.schema = self.schema.append(pa.field(name, pa.string()))
        self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMNS ({name} string)")


class DeltaTables(Tables):
    """delta-rs writes the source until it has deletion vectors."""

    format, has_vectors = "delta", False

    def __init__(self, spark, warehouse):
        super().__init__(spark, warehouse)
        self.source, self.target = str(self.folder / "source"), str(self.folder / "the target")
        self.name = f"delta.`{self.source}`"

    def append(self, rows):
        if self.has_vectors:
            return self.change(rows)
        table = pa.Table.from_pylist(rows, self.schema)
        deltalake.write_deltalake(self.source, table, mode="append", partition_by=["shop"])

    def change(self, rows, deleted=()):
        if self.has_vectors:
            return super().change(rows, deleted)
        ids = [*(row["id"] for row in rows), *deleted]
        deltalake.DeltaTable(self.source).delete(f"id in ({', '.join(map(str, ids))})")
        if rows:
            self.append(rows)

    def compact(self):
        assert deltalake.DeltaTable(self.source).optimize.compact()["numFilesRemoved"]

    def delete_without_rewriting(self):
        self.has_vectors = True
        self.spark.sql(f"ALTER TABLE {self.name} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")

    def forget_history(self):
        deltalake.DeltaTable(self.source).vacuum(0, dry_run=False, enforce_retention_duration=False)

    def version(self):
        return deltalake.DeltaTable(self.source).version()

    def read_target(self):
        """Its rows, its number of commits and its partition columns."""
        table = deltalake.DeltaTable(self.target)
        rows = pa.table(deltalake.QueryBuilder().register("t", table).execute("select * from t").read_all())
        return rows.to_pylist(), table.version() + 1, table.metadata().partition_columns


class IcebergTables(Tables):
    format = "iceberg"

    def __init__(self, spark, warehouse):
        super().__init__(spark, warehouse)
        self.name = f"ice.{self.namespace}.source"
        self.source, self.target = f"table:{self.name}", f"table:ice.{self.namespace}.target"
        columns = "id long, text string, shop string, views long"
        spark.sql(f"CREATE TABLE {self.name} ({columns}) USING iceberg PARTITIONED BY (shop, truncate(1000, id))")

    def append(self, rows):
        self.view_of(rows)
        self.spark.table("night").drop("gone").writeTo(self.name).append()

    def compact(self):
        arguments = f"table => '{self.namespace}.source', options => map('rewrite-all', 'true')"
        assert self.spark.sql(f"CALL ice.system.rewrite_data_files({arguments})").first()[0]

    def delete_without_rewriting(self):
        self.spark.sql(f"ALTER TABLE {self.name} SET TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')")

    def forget_history(self):
        self.spark.sql(f"CALL ice.system.expire_snapshots('{self.namespace}.source', timestamp '9999-01-01', 1)")

    def _opened(self, name):
        metadata = self.folder / name / "metadata"
        return StaticTable.from_metadata(f"{metadata}/v{(metadata / 'version-hint.text').read_text()}.metadata.json")

    def version(self):
        return self._opened("source").current_snapshot().snapshot_id

    def read_target(self):
        table = self._opened("target")
        partitions = [field.name for field in table.spec().fields]
        assert partitions[1:] == ["id_trunc"]
        return table.scan().to_arrow().to_pylist(), len(table.snapshots()), partitions[:1]
