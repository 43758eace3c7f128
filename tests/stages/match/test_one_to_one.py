import random

import pytest

from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.stages.match import one_to_one as stage
from tests.text_reference import method_of


@pytest.mark.parametrize(("method", "sign", "few_links"), [("minhash", -1, 10**6), ("simhash", 1, 0)])
def test_links_are_taken_best_first_and_no_row_twice(
    spark, tmp_path, frame, configure, monkeypatch, method, sign, few_links
):
    monkeypatch.setattr(stage, "FEW_LINKS", few_links)
    monkeypatch.setattr("neardup.engine.sizing.ONE_TASK_BYTES", 0)
    configure("spark.sql.execution.arrow.maxRecordsPerBatch", "7")
    chance = random.Random(0)
    ends = {(row := chance.randrange(200), f"r{row // 10 * 10 + chance.randrange(8)}") for _ in range(600)}
    links = [(*pair, chance.randrange(4) / 4) for pair in sorted(ends)]
    chance.shuffle(links)
    expected = []
    for link in sorted(links, key=lambda link: (sign * link[2], *link[:2])):
        if all(link[0] != row and link[1] != reference for row, reference, _ in expected):
            expected.append(link)

    given = frame(links, "id long, reference_id string, score double")
    taken = stage.taken_greedily(Workspace(spark, str(tmp_path)), Counted(given, len(links)), method_of(method=method))
    assert sorted(map(tuple, taken.collect())) == sorted(expected)
