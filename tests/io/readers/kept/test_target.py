"""`sync` writes TARGET through Spark, so a SOURCE of files must hold nothing that Spark would alter."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from neardup.errors import InputError
from neardup.io.readers import read_input
from neardup.io.readers.losses import require_exact_rows
from neardup.settings.stores import SyncOptions


@pytest.fixture
def exact_rows(spark, open_input):
    def read(path, **options):
        opened = read_input(spark, str(path), SyncOptions.of(**options))
        require_exact_rows(opened)
        return opened.rows.collect()

    return read


def test_a_long_number_is_refused_until_it_is_read_as_text(save, exact_rows):
    path = save("a.jsonl", '{"id": 1, "sum": 1234567890123456.78}')
    with pytest.raises(InputError, match=r'TARGET cannot hold a number under "sum".*primitivesAsString=true'):
        exact_rows(path)
    assert exact_rows(path, read_option="primitivesAsString=true") == [("1", "1234567890123456.78")]


@pytest.mark.parametrize("is_int96", [False, True])
def test_nanoseconds_are_refused_only_where_a_value_has_some(tmp_path, exact_rows, is_int96):
    for name, count in {"whole": 1000, "finer": 1001}.items():
        table = pa.table({"id": [1], "at": pa.array([count], pa.timestamp("ns"))})
        pq.write_table(table, tmp_path / f"{name}.parquet", use_deprecated_int96_timestamps=is_int96)
    assert exact_rows(tmp_path / "whole.parquet")[0].at.microsecond == 1
    with pytest.raises(InputError, match='TARGET cannot hold the nanoseconds in column "at"'):
        exact_rows(tmp_path / "finer.parquet")


def test_sync_is_refused_before_it_writes_anything(save, command, tmp_path):
    path = save("a.jsonl", '{"id": 1, "text": "a", "sum": 1234567890123456.78}')
    status, message = command("sync", path, tmp_path / "store", tmp_path / "target")
    assert (status, "primitivesAsString" in message, list(tmp_path.iterdir())) == (2, True, [path])
