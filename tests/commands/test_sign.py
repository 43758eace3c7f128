import pyarrow.parquet as pq
import pytest

from tests.files import lines_of, snapshot, write_rows
from tests.reference import words

SECRET = "correct horse battery staple"


@pytest.mark.end_to_end
def test_two_parties_compare_signatures_without_text_or_secret_showing(spark, command, tmp_path, monkeypatch):
    ours = write_rows(tmp_path / "ours.parquet", [words(0, 200), words(1, 201), words(500, 600), None])
    theirs = write_rows(tmp_path / "theirs.parquet", ["unrelated", words(501, 601)])
    (tmp_path / "salt").write_text(f"{SECRET}\n")
    printed = command("sign", ours, tmp_path / "a", "--salt-file", tmp_path / "salt")[1]
    monkeypatch.setenv("NEARDUP_SALT", SECRET)
    printed += command("sign", theirs, tmp_path / "b")[1]
    assert pq.read_table(tmp_path / "a/signatures").column_names == ["id", "signature"]
    executions = spark._jsparkSession.sharedState().statusStore().executionsList()
    plans = [executions.apply(number).physicalPlanDescription() for number in range(executions.size())[-8:]]
    shown = b"".join([*snapshot(tmp_path / "a").values(), printed.encode(), *map(str.encode, plans)])
    assert b"signature" in shown and SECRET.encode() not in shown and b"w150" not in shown

    assert "not checked exactly" in command("dedup", tmp_path / "a", tmp_path / "clusters")[1]
    (dropped,) = [line for line in lines_of(tmp_path / "clusters/clusters") if not line["keep"]]
    assert (dropped["id"], dropped["duplicate_of"], dropped["estimate"]) == (2, 1, pytest.approx(0.99, abs=0.03))
    assert command("match", tmp_path / "a", tmp_path / "b", tmp_path / "matched")[0] == 0
    assert lines_of(tmp_path / "matched/matches") == [
        {"id": 3, "reference_id": 2, "estimate": pytest.approx(0.98, abs=0.04)}
    ]

    monkeypatch.setenv("NEARDUP_SALT", "another")
    command("sign", theirs, tmp_path / "c")
    status, message = command("match", tmp_path / "a", tmp_path / "c", tmp_path / "mixed")
    assert status == 2 and "different salts" in message
    assert "no secret" in command("sign", theirs, tmp_path / "d")[1]


def test_the_other_party_learns_nothing_of_the_filter(command, tmp_path):
    source = write_rows(tmp_path / "in.parquet", ["one", "two"], name=["Jo Doe", "Al"])
    (tmp_path / "salt").write_text(SECRET)
    options = "--salt-file", tmp_path / "salt", "--select", "replace(text, 'Jo Doe') AS text", "--where"
    signed = command("sign", source, tmp_path / "out", *options, "name != 'Jo Doe'")
    refused = command("sign", source, tmp_path / "no", *options, "nmae != 'Jo Doe'")
    assert (signed[0], refused[0]) == (0, 2) and [line["id"] for line in lines_of(tmp_path / "out/signatures")] == [2]
    assert "Jo Doe" not in f"{signed} {refused} {snapshot(tmp_path / 'out')}"
