"""A value means one thing, whatever its type, its batch, its side, and the other options that name its column."""

import math
from decimal import Decimal

import pytest

import neardup
from tests.files import lines_of, summary_in, verdicts_in, write_rows

T = "the quick brown fox jumps over the lazy dog"


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("kind", "values", "matched"),
    [
        ("double", [7.0, 7.5, math.nan, 12345678.5, 2.0**60], [1, 2, 3, 4, 5]),
        ("float", [7.0, 7.5], [1, 2]),
        ("decimal(12,2)", [Decimal(7), Decimal("7.50"), None, Decimal("12345678.50")], [1, 2, 3, 4]),
        ("string", ["7.0", "7.50", "7.000"], [1]),
    ],
)
def test_a_number_is_one_scope_in_every_type(frame, kind, values, matched):
    def rows(kind, values):
        return frame([(id, T, shop) for id, shop in enumerate(values, 1)], f"id long, text string, shop {kind}")

    reference = rows("string", ["7", "7.5", None, "12345678.5", str(2**60)])
    with neardup.match(rows(kind, values), reference, within="shop") as result:
        assert sorted((row.id, row.reference_id) for row in result.matches.collect()) == [(id, id) for id in matched]


def test_a_whole_number_is_one_scope_across_batches(frame, tmp_path):
    for id, kind, shop in ((1, "long", 7), (2, "double", 7.0)):
        rows = frame([(id, T, shop)], f"id long, text string, shop {kind}")
        with neardup.update(rows, str(tmp_path / "store"), batch_id=id, within="shop") as result:
            assert result.summary["dropped"] == id - 1


def test_a_whole_number_is_one_field_in_the_jobs_and_in_python(frame):
    def rows(kind, phone):
        return frame([(1, "Margaret Okonski", phone)], f"id long, name string, phone {kind}")

    columns, whole = ["name", "phone"], ("Margaret Okonski", 2025550187)
    for kind, phone in (("double", 2025550187.0), ("string", "2025550187.0")):
        with neardup.match(rows(kind, phone), rows("long", whole[1]), column=columns) as result:
            assert [row.similarity for row in result.matches.collect()] == [1.0]
        assert neardup.jaccard((whole[0], phone), whole, preset="records") == 1.0
    with neardup.sign(rows("double", 2025550187.0), "a salt", column=columns) as result:
        assert result.signatures.first()["signature"] == neardup.signature(whole, "a salt", preset="records")


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    "options",
    [
        ["--within", "version", "--where", "version is not null"],
        ["--within", "version", "--keep", "version * 2 desc", "--select", "version + 1 AS next"],
        ["--select", "version AS v", "--within", "v", "--where", "v > 3"],
        ["--select", "concat_ws(' ', text, version) AS text", "--threshold", "1", "--where", "version > 3"],
    ],
    ids=range(4),
)
def test_naming_a_csv_column_in_one_option_changes_it_for_no_other(command, tmp_path, options):
    (tmp_path / "a.csv").write_text(f"id,text,version\n1,{T},3.1\n2,{T},3.10\n3,{T},3.10\n")
    status, printed = command("dedup", tmp_path / "a.csv", tmp_path / "out", "--write-kept", *options)
    assert status == 0, printed
    assert [line["version"] for line in lines_of(tmp_path / "out/kept")] == ["3.1", "3.10"]


def test_a_filter_sees_numbers_in_a_column_that_is_also_compared(command, tmp_path):
    (tmp_path / "a.csv").write_text("id,name,price,cost\n1,red kite,10.5,9\n2,blue whale,8,10\n")
    options = "--column", "name", "--column", "price", "--where", "price > cost and price > 10"
    assert command("dedup", tmp_path / "a.csv", tmp_path / "out", *options)[0] == 0
    assert summary_in(tmp_path / "out")["rows"] == 1


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("header", "select"),
    [("title,body", "concat_ws(' ', *) AS text"), ("id,body", "concat_ws(' ', * except (id)) AS text")],
)
def test_a_star_stands_for_the_users_own_columns(command, tmp_path, header, select):
    first, second = ("1", "2") if "id" in header else ("a", "a")
    (tmp_path / "a.csv").write_text(f"{header}\n{first},{T}\n{second},{T}\n")
    for layout in ("parquet", "same"):
        options = "--select", select, "--threshold", "1", "--write-kept", "--kept-format", layout
        status, printed = command("dedup", tmp_path / "a.csv", tmp_path / layout, *options)
        assert status == 0, printed
        assert summary_in(tmp_path / layout)["kept"] == 1


HASHES = [11473584697229235840, 11473584697229235840 ^ 1 << 60, 0x0012345678ABCDEF, 0x0012345678ABCDEE]
HAMMING = "--method", "hamming", "--max-distance", "1", "--column", "hash"


@pytest.mark.parametrize("spelled", [list(map(str, HASHES)), list(map(hex, HASHES))], ids=["decimal", "no zeros"])
def test_hashes_that_hex_would_misread_are_refused_with_a_select_that_mends_them(command, tmp_path, spelled):
    source = write_rows(tmp_path / "a.parquet", id=[1, 2, 3, 4], hash=spelled)
    status, printed = command("dedup", source, tmp_path / "out", *HAMMING)
    assert status == 2
    select = printed.split('--select "')[1].partition('"')[0]
    assert command("dedup", source, tmp_path / "out", *HAMMING, "--select", select)[0] == 0
    assert sorted((line["id_a"], line["id_b"]) for line in lines_of(tmp_path / "out/pairs")) == [(1, 2), (3, 4)]


@pytest.mark.end_to_end
def test_bits_may_be_a_list_of_bytes(frame):
    rows = frame([(id, list(number.to_bytes(8, "big"))) for id, number in enumerate(HASHES)], "id long, h array<int>")
    with neardup.dedup(rows, column="h", method="hamming", max_distance=1) as result:
        assert sorted(map(tuple, result.pairs.collect())) == [(0, 1, 1), (2, 3, 1)]
    with pytest.raises(neardup.InputError, match="no list of bytes"):
        neardup.dedup(frame([(1, [256] * 8)], "id long, h array<int>"), column="h", method="hamming", max_distance=1)


@pytest.mark.end_to_end
def test_vectors_may_be_text(command, tmp_path):
    rows, options = 'id,v\n1,"[0.6, 0.8]"\n2,[ 6e-1  0.8 ]\n3,"[1,0]"\n4,\n', ("--method", "cosine", "--column", "v")
    (tmp_path / "a.csv").write_text(rows)
    assert command("dedup", tmp_path / "a.csv", tmp_path / "out", *options)[0] == 0
    assert verdicts_in(tmp_path / "out").keys() == {1, 2}
    (tmp_path / "cut.csv").write_text(f"{rows}5,[0.6 ... 0.8]\n")
    status, printed = command("dedup", tmp_path / "cut.csv", tmp_path / "cut", *options)
    assert status == 2 and "no whole list of numbers" in printed


def test_inferred_types_round_no_number_on_its_way_to_kept(command, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,text,ratio,sum\n1,{T},0.30000000000000004,123456789012345.678\n")
    assert (
        command("dedup", tmp_path / "a.csv", tmp_path / "out", "--write-kept", "--read-option", "inferSchema=true")[0]
        == 0
    )
    assert lines_of(tmp_path / "out/kept") == [{"id": 1, "text": T, "ratio": 0.1 + 0.2, "sum": "123456789012345.678"}]
