import gzip

import pytest

from neardup.errors import InputError
from neardup.io.readers import read_input
from neardup.rows.expressions import chosen_rows
from neardup.settings.dedup import DedupJob
from neardup.settings.rows import Rows
from tests.files import lines_of


@pytest.mark.end_to_end
def test_texts_are_exact_whatever_the_quoting_and_the_order_of_columns(save, read, tmp_path):
    save("a.csv", '\ufeffid,text\r\n1,"two\r\nlines"\r\n2,"say ""hi"""\r\n3,"C:\\"\r\n')
    save("b.csv.gz", "Text;ID\nends in \\;9007199254740993\n;10")
    save("c.csv", "")
    save("_SUCCESS", "")
    texts = {1: "two\r\nlines", 2: 'say "hi"', 3: "C:\\", 10: "", 2**53 + 1: "ends in \\"}
    assert read(tmp_path) == [{"id": id, "text": text} for id, text in texts.items()]


@pytest.mark.parametrize("select", ["concat(title, ' text ', `body`) AS text", "concat_ws(' ', *) AS text"])
@pytest.mark.parametrize("title", ["", "Greetings,,\n"])
def test_a_row_that_holds_the_words_id_and_text_is_data(spark, save, open_input, select, title):
    path = save("a.csv", f"{title}lang,title,body\nid,Halo,dunia\nid,text,null\n")
    source = read_input(spark, str(path), DedupJob(select=[select]))
    assert [row.title for row in sorted(source.rows.collect())] == ["Halo", "text"]


def test_a_copy_of_a_file_keeps_its_title_and_ids_count_from_below_it(save, command, tmp_path):
    opening, words = "Notes of 2025;\r\n;\r\ntext;by\r\n", "the same few words stand in both of these rows"
    path = save("a.csv", f"{opening}{words};a\r\n{words};b\r\nothers;c\r\n")
    assert command("dedup", path, tmp_path / "out", "--write-kept", "--kept-format", "same")[0] == 0
    assert (tmp_path / "out/kept/a.csv").read_bytes().decode() == f"{opening}{words};a\r\nothers;c\r\n"
    assert sorted(row["id"] for row in lines_of(tmp_path / "out/clusters")) == [f"a.csv#{n:012}" for n in (1, 2)]


def test_ids_that_would_change_as_numbers_stay_text(save, read):
    assert [row["id"] for row in read(save("a.tsv", "id\ttext\n007\ta\n7\tb\n"))] == ["007", "7"]
    assert [row["id"] for row in read(save("b.csv", f"id,text\n1,a\n{2**63},b\n"))] == ["1", str(2**63)]


def test_sql_sees_numbers_in_a_column_that_stays_text(spark, save, open_input):
    path = save("a.csv", "id,text,Sco.re,zip,a.b\n1,5,9.50,007,1\n2,6,10,1,2\n3,7,NA,2,3\n")
    select = ["greatest(`sco.re`, 0) AS score", "greatest(zip, '') AS same_zip", "length(text) AS size"]
    rows = read_input(spark, str(path), DedupJob(select=select, where="`a.b` != 'x'")).rows
    assert sorted(row["Sco.re"] for row in rows.collect()) == ["10", "9.50", "NA"]
    assert sorted(chosen_rows(rows, Rows(select=select, where="`a.b` != 'x'")).collect()) == [
        (1, "5", "9.50", "007", "1", 9.5, "007", 1),
        (2, "6", "10", "1", "2", 10.0, "1", 1),
        (3, "7", "NA", "2", "3", 0.0, "2", 1),
    ]


def test_calculating_with_numbers_that_cannot_be_read_is_refused(spark, save, open_input):
    path = save("a.csv", "id;text;price\n1;a;9,5\n2;b;10,5\n")
    with pytest.raises(InputError, match=r'"price".*2 values not written'):
        read_input(spark, str(path), DedupJob(keep="price * 2 desc"))


def test_a_large_file_is_numbered_in_order_and_spread_whatever_the_split_size(spark, save, open_input):
    path = save("a.csv", "text\n" + "".join(f'"{number}\n{"x" * 1000}"\n' for number in range(1, 5001)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "100000")
    try:
        source = open_input(path)
        assert spark.conf.get("spark.sql.files.maxPartitionBytes") == "100000"
        rows = source.rows.selectExpr("id", "substring_index(text, '\\n', 1)", "spark_partition_id()").collect()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert source.columns == ("text",)
    assert [row[:2] for row in sorted(rows)] == [(f"a.csv#{number:012}", str(number)) for number in range(1, 5001)]
    assert len({row[2] for row in rows}) > 1


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b c.csv", "id,text\n2,b,c\n", "b c.csv: line 2 has 3 fields"),
        ("b.csv", "id,body\n2,b\n", 'b.csv lacks the column "text"'),
        ("b.csv", "id,text\nTotal,\n", "totals row"),
        ("b c.csv.gz", gzip.compress(b"id,text\n" + b"2,b\n" * 99)[:-12], "b c.csv.gz: it is truncated"),
    ],
    ids=["ragged", "other columns", "totals", "truncated gzip"],
)
def test_one_bad_file_stops_the_run_by_name(save, read, tmp_path, name, content, cause):
    save("a.csv.gz", "id,text\n1,a\n")
    save(name, content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)
