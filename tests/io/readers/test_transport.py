import random

import pyarrow as pa
import pytest

from neardup.errors import InputError
from neardup.io.readers.transport import map_pieces, pieces_of


def test_no_worker_writes_before_it_has_read_all_of_the_remote_files(spark, save, open_input, viewfs, monkeypatch):
    for name in "abc":
        save(f"{name}.csv", "text\na\nb\n")
    source, workers = open_input(viewfs).files[0], []
    frames = type(spark.range(1))
    map_in_arrow = frames.mapInArrow

    def noted(rows, work, schema):
        workers.append((rows, work))
        return map_in_arrow(rows, work, schema)

    monkeypatch.setattr(frames, "mapInArrow", noted)
    schema = pa.schema({"n": pa.int64()})
    map_pieces(source, pieces_of(source), lambda files: (pa.record_batch({"n": [n]}) for n, *_ in files), schema)
    assert len(workers) == 2
    for rows, work in workers:
        unread = (batch[row : row + 1] for batch in rows._collect_as_arrow() for row in range(len(batch)))
        next(work(unread))
        assert next(unread, None) is None


@pytest.mark.parametrize("codec", ["snappy", "lz4"])
def test_hadoops_own_compression_gives_every_row_or_is_refused(spark, save, read, tmp_path, viewfs, codec):
    texts = ["first", random.Random(0).randbytes(400_000).hex(), "last"]  # The second takes several chunks.
    spark.createDataFrame(zip(texts)).coalesce(1).write.text(str(tmp_path / "written"), codec)
    whole = next(tmp_path.glob("written/part-*")).read_bytes()
    save(f"a.{codec}", whole + bytes(4) + whole)
    for root in tmp_path, viewfs:
        assert [row["text"] for row in read(f"{root}/a.{codec}", format="lines")] == texts * 2
    with pytest.raises(InputError, match="truncated"):
        read(save(f"b.{codec}", whole[:-1]), format="lines")
