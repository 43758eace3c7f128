import pyarrow as pa
import pytest

from neardup.io import half_duplex as module
from neardup.io.half_duplex import half_duplex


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
