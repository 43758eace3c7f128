import numpy as np

from neardup.engine.batches import batch_of
from neardup.kernels.core.ragged import from_arrow
from neardup.stages.blocks import copies
from neardup.stages.blocks.layout import LABEL_RECORD


def test_labels_in_tiny_batches_take_linear_work_and_are_flushed_when_enough_are_held(monkeypatch):
    measured = []
    monkeypatch.setattr(copies, "len", lambda sized: measured.append(1) or len(sized), raising=False)
    monkeypatch.setattr(copies, "LABELS_A_FLUSH", 2400)
    nodes = np.arange(3000).reshape(-1, 3)
    flushes = list(copies._label_blocks(batch_of(component=some, left=some, right=some + 3000) for some in nodes))
    labels = [from_arrow(flush["block"], np.uint64).values.view(LABEL_RECORD) for flush in flushes]
    assert list(map(len, labels)) == [2400, 2400, 1200]
    found = np.concatenate(labels)
    assert dict(zip(found["node"], found["component"])) == {node: node % 3000 for node in range(6000)}
    assert len(measured) < 10 * len(nodes)
