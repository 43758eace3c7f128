import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from neardup.io.readers import read_input
from neardup.io.readers.errors import explaining_read_errors
from neardup.settings.rows import Reading
from tests.files import packed

SETTINGS_THAT_READERS_LEAVE = (
    "spark.sql.files.openCostInBytes",
    "spark.sql.legacy.parquet.nanosAsLong",
    "spark.sql.sources.parallelPartitionDiscovery.threshold",
)


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or Parquet columns below `tmp_path`. Text is compressed if the name says so."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = packed(content.encode(), name.rpartition(".")[2])
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            pq.write_table(pa.table(content), path)
        return path

    return save


@pytest.fixture
def open_input(spark):
    yield lambda path, *options, format=None: read_input(spark, str(path), Reading(read_option=options, format=format))
    spark.catalog.clearCache()
    for setting in SETTINGS_THAT_READERS_LEAVE:
        spark.conf.unset(setting)


@pytest.fixture
def read(open_input):
    """The rows as dicts, in order of id."""

    def read(*arguments, **keywords):
        rows = open_input(*arguments, **keywords).rows
        with explaining_read_errors():
            return sorted((row.asDict(recursive=True) for row in rows.collect()), key=lambda row: row["id"])

    return read
