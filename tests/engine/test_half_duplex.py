import pyarrow as pa
import pytest

from neardup.engine import half_duplex as module
from neardup.engine.half_duplex import half_duplex


def each(batches):
    yield from batches


def with_a_tail(batches):
    seen = []
    for batch in batches:
        seen.append(batch)
        yield batch
    yield from seen


def first_only(batches):
    yield next(batches)


@pytest.mark.parametrize("memory", [1, 1 << 20])
@pytest.mark.parametrize("work", [each, with_a_tail, first_only, list])
def test_nothing_is_written_until_all_is_read_and_nothing_changes(monkeypatch, work, memory):
    monkeypatch.setattr(module, "MEMORY_BYTES", memory)
    batches = [pa.record_batch([pa.array([bytes([number]) * 1000])], ["block"]) for number in range(5)]
    unread = iter(batches)
    results = half_duplex(work, unread)
    first = next(results)
    assert next(unread, None) is None
    assert [first, *results] == list(work(iter(batches)))


def test_a_short_column_does_not_keep_its_whole_input_in_memory(monkeypatch):
    def received():
        for number in range(20):
            batch = pa.record_batch([pa.array([number]), pa.array([bytes(1 << 20)])], ["id", "text"])
            yield pa.ipc.read_record_batch(batch.serialize(), batch.schema)

    monkeypatch.setattr(module, "MEMORY_BYTES", 3 << 20)
    before = pa.total_allocated_bytes()
    results = half_duplex(lambda batches: (batch.select(["id"]) for batch in batches), received())
    next(results)
    assert pa.total_allocated_bytes() - before < 6 << 20
    assert [batch["id"][0].as_py() for batch in results] == list(range(1, 20))
