import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neardup.errors import InputError
from neardup.io.formats.base import ReadOptions
from neardup.io.formats.tabular.csv import CsvParser
from tests.files import parsed

pytestmark = pytest.mark.usefixtures("any_buffers")

ROWS = [["1", "café, noir"], ["2", "b"]]
CLEAN = 'id,text\n1,"café, noir"\n2,b\n'


def parse(content, *options, usual=","):
    chunks = parsed(CsvParser(ReadOptions.of(options), usual, ["id", "text"]), content, "a.csv")
    return [[row[name] for name in sorted(row, key=str.lower)] for rows, _ in chunks for row in rows.to_pylist()]


@given(
    st.lists(st.text('ab ,;\t|"\\\r\n\0é上\u2028'), max_size=6),
    st.sampled_from(",;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_texts_come_back_exactly(texts, separator, encoding, line_end):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    lines = [separator.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in [["id", "text"], *rows]]
    assert parse(line_end.join(lines).encode(encoding)) == rows


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id;text\r\n1;café, noir\n2;b", ()),
        ("sep=;\nid;text\n1;café, noir\n2;b\n", ()),
        ('\n Text ,ID\n"café, noir",1\n\n  \n,\nb,2\n,\n', ()),
        ('id, text\n1, "café, noir"\n2, b\n', ()),
        ('id,text,\n1,"café, noir",\n2,b,\n', ()),
        ('id,text\n1,"café, noir"\nid,text\n2,b\n', ()),
        (b"\xfe\xff" + CLEAN.encode("utf-16-be"), ()),
        (CLEAN.encode("cp1252"), ("encoding=cp1252",)),
        ("Sales\n\n" + CLEAN, ("skipRows=2",)),
        ("1~café, noir\n2~b\n", ("header=false", "delimiter=~")),
        ("id\ttext\n1\tcafé, noir\n2\tb\n", ("sep=\\t",)),
        (CLEAN + "3,c,d\n", ("mode=DROPMALFORMED",)),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content, options):
    assert parse(content, *options) == ROWS


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("title", "lines"),
    [
        ("Sales\n", 1),
        ("Sales\n\n", 1),
        ("\nSales{0}\r\n{0}\r\n", 1),
        ("Sales, by region; 2025\nPrinted 2/10/2025\n\n", 2),
        ("Printed{0}2025-10-02\nBy{0}us\n", 2),
        ('"Sales,\nby region"{0}\n', 2),
        ("Text{0}\n", 1),
        ("# a, b, c, d\n", 1),
    ],
)
def test_a_title_is_passed_over_and_counted_and_opens_a_copy(title, lines, separator):
    title, header = title.format(separator), f"id{separator}text\n"
    parser = CsvParser(ReadOptions(), ",", ["id", "text"])
    [(rows, _)] = parsed(parser, f'{title}{header}1{separator}"café, noir"\n2{separator}b\n')
    assert rows.to_pydict() == {"id": ["1", "2"], "text": ["café, noir", "b"]}
    assert (parser.opening, parser.passed_over) == (title + header, {"lines of a title above the header": lines})


@pytest.mark.parametrize(
    ("content", "sought", "names", "count"),
    [
        ("Reviews\ntext\na\nb\n", "id text", "text", 2),
        ("Reviews\nOf 2025\n\ntext\na\n", "id text", "text", 1),
        ("Sales,,\ntext,2024,2025\na,1,2\n", "id text", "text 2024 2025", 1),
        ("Sales,,\nlang,title,body\nen,a,b\n", "id", "lang title body", 1),
        ("Sales\n\nlang;title\nen;a\n", "id", "lang title", 1),
        ("lang,title,body\nid,Halo,dunia\n", "id", "lang title body", 1),
        ("lang,title,body\nid,title,body\n", "id title body", "lang title body", 1),
        (",title,body\nid,Halo,dunia\n", "id", "_c0 title body", 1),
        ("text,kind\nid,text\n", "id text", "text kind", 1),
        ("body\na;b\nc;d\n", "id", "body", 2),
    ],
)
def test_only_a_title_is_taken_for_one(content, sought, names, count):
    [(rows, _)] = parsed(CsvParser(ReadOptions(), ",", sought.split()), content)
    assert (rows.column_names, len(rows)) == (names.split(), count)


def test_backslash_escapes_are_read_on_request_and_only_within_quotes():
    content = 'id,text\n1,"say \\"hi\\"\nC:\\\\"\n2,\\\\host\\dir\n'
    assert parse(content, "escape=\\") == [["1", 'say "hi"\nC:\\'], ["2", "\\\\host\\dir"]]


def test_quotes_in_tsv_are_text_on_request_and_quoted_line_breaks_need_none():
    assert parse('id\ttext\n1\t"a\n2\tb"\n', "quote=", usual="\t") == [["1", '"a'], ["2", 'b"']]
    written = io.StringIO()
    csv.writer(written, "excel-tab").writerows([["id", "text"], ["1", "a\nb"]])
    assert parse(written.getvalue(), usual="\t") == [["1", "a\nb"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('id,text\n1,a\n2,"secret\n3,c\n', "line 3 has a quote that never closes"),
        ('id,text\n1,"secret" b\n', "line 2 has text after a closing quote"),
        ('id,text\n1,"a\nb"\n2,secret,c\n', "line 4 has 3 fields"),
        ("id,text,day\n1,secret\n", "line 2 has 2 fields"),
        ("id,text,\n1,a,secret\n", "line 2 has 3 fields"),
        ("name,kind\nsecret,note\nother,text\n", "line 3 could be the header.*skipRows=2"),
        ("lang,kind,body\nid,text,secret\n", "line 2 could be the header"),
        ("a,b\n1,c\n2,d\n3,secret\n\nid,text\n1,e\n", "line 6 could be the header"),
        ("words\nsecret\ntext\nother\n", "line 3 could be the header"),
        ("a,b\nsecret,c,d\ne,f,g\n", "line 2 has 3 fields.*skipRows"),
        ("id,text,Text\n1,secret,b\n", "columns 2 and 3"),
        ('id\ttext\n1\t"secret\n2\tb"\n', "line 2 has a quote that either"),
        ("id,text\n1,a\n2,secret é\n".encode("cp1252"), "line 3 is not UTF-8"),
        ("id,text\n1,secret\n".encode("utf-16-le"), "line 1 is not UTF-8"),
    ],
)
def test_a_malformed_file_is_refused_by_name_and_line_without_its_text(content, cause):
    with pytest.raises(InputError, match=f"a.csv.*{cause}") as refusal:
        parse(content)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("option", ["sepp=;", "sep=", "sep=ab", "encoding=klingon", "skipRows=x", "header=1"])
def test_a_bad_option_is_refused(option):
    with pytest.raises(InputError, match="--read-option"):
        parse(CLEAN, option)


def test_a_row_that_equals_the_header_is_data_in_one_column_and_is_counted_in_more():
    assert parse("text\ntext\nb\n") == [["text"], ["b"]]
    parser = CsvParser(ReadOptions(), ",", [])
    parsed(parser, "a,b\n1,2\na,b\n")
    assert parser.passed_over == {"rows that repeat the header": 1}


@given(st.text('a ,"\\\r\n'), st.sampled_from([(), ("escape=\\",)]))
def test_a_changed_record_reads_back_with_its_new_values(text, options):
    parser = CsvParser(ReadOptions.of(options), ",", [])
    parser.added_column = "z"
    [(_, [record])] = parsed(parser, "id,text,\r\n007,old,\r\n")
    changed = parser.with_values(record, {("Text",): text, ("z",): 2})
    assert parse(parser.opening + changed, *options) == [["007", text, "2"]]
