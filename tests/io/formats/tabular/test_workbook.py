import io
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter

from neardup.errors import InputError
from neardup.io.formats.base import ReadOptions
from neardup.io.formats.tabular import workbook as module
from neardup.io.formats.tabular.workbook import WorkbookParser
from tests.files import parsed, workbook

FIXTURES = Path(__file__).parent / "fixtures"
CLEAN = [["id", "text"], [1, "a"], [2, "b"]]
ROWS = [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]
DAY, MOMENT = date(2025, 10, 2), datetime(2025, 10, 2, 13, 4, 5)


def read(content, *options):
    """The table, and what was passed over."""
    parser = WorkbookParser(ReadOptions.of(options), ["id", "text"])
    tables = [rows for rows, _ in parsed(parser, content, "a.xlsx")]
    return pa.concat_tables([parser.schema().empty_table(), *tables]), parser.passed_over


def rows_of(content, *options):
    return read(content, *options)[0].to_pylist()


def with_formulas(*formulas):
    """Each is a formula and its saved result, if it has one."""
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "text")
        for row, (formula, *result) in enumerate(formulas, 1):
            sheet.write_formula(row, 0, formula, None, *result)
    return file.getvalue()


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([7, 2025550187, -(2**53)], pa.int64(), [7, 2025550187, -(2**53)]),
        ([7, 0.1], pa.float64(), [7.0, 0.1]),
        ([1e19], pa.float64(), [1e19]),
        ([True, None, False], pa.bool_(), [True, None, False]),
        ([DAY, None], pa.date32(), [DAY, None]),
        ([DAY, MOMENT], pa.timestamp("us"), [datetime(2025, 10, 2), MOMENT]),
        (["007", " two\nlines ", "NA"], pa.string(), ["007", " two\nlines ", "NA"]),
        ([time(3, 4), timedelta(hours=30, minutes=5)], pa.string(), ["03:04:00", "30:05:00"]),
        ([2025550187, "ask", 0.5, True], pa.string(), ["2025550187", "ask", "0.5", "TRUE"]),
        ([DAY, 2025, MOMENT], pa.string(), ["2025-10-02", "2025", "2025-10-02 13:04:05"]),
        ([None], pa.string(), [None]),
    ],
)
def test_a_column_has_the_type_that_holds_all_its_cells(cells, kind, values):
    table, _ = read(workbook([["id", "text"], *enumerate(cells)]))
    assert (table["text"].type, table["text"].to_pylist()) == (kind, values)


def test_every_cell_is_text_on_request():
    assert rows_of(workbook([["id", "text"], [7, DAY]]), "inferSchema=false") == [{"id": "7", "text": "2025-10-02"}]


@pytest.mark.parametrize("name", ["notes.xls", "notes.ods"])
def test_older_and_open_formats_are_read_alike(name):
    expected = [{"id": 7, "text": "café", "day": DAY}, {"id": 8, "text": "b", "day": date(2019, 9, 3)}]
    assert rows_of((FIXTURES / name).read_bytes()) == expected


def test_an_error_cell_is_null_and_counted_and_its_row_stays():
    table, passed_over = read(workbook([["text"], ["#N/A"], [7], ["#DIV/0!"]]))
    assert table["text"].to_pylist() == [None, 7, None]
    assert list(passed_over.values()) == [2]


def test_a_formula_is_read_as_its_saved_result():
    assert rows_of(with_formulas(("=1+1", 2), ('=UPPER("a")', "A"))) == [{"text": "2"}, {"text": "A"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook([*CLEAN, [3, "=B2"]]), "row 4 has a formula with no saved result in column 2"),
        (with_formulas(("=1+1", 2), ("=2+2",)), "row 3 has a formula with no saved result in column 1"),
        (workbook([[], [None, "id", "text"], [None, 1, date(1850, 1, 1)]]), "row 3 has a date before 1900.*column 3"),
        (workbook([["id", "text", "Text"], [1, "a", "b"]]), "row 1 gives columns 2 and 3 one name"),
        (workbook([["a", "b"], ["c", "d"], ["e", "text"]]), "row 3 could be the header.*skipRows=2"),
        ((FIXTURES / "encrypted.xlsx").read_bytes(), "it is encrypted"),
        (workbook(CLEAN)[:-40], "truncated"),
        (b"id,text\n1,a\n", "of another format"),
        (b"", "truncated"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_workbook_that_cannot_be_read_exactly_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=f"a.xlsx.*{cause}"):
        read(content)


def test_a_cell_that_was_damaged_in_the_archive_is_noticed():
    with zipfile.ZipFile(io.BytesIO(workbook(CLEAN))) as given, zipfile.ZipFile(file := io.BytesIO(), "w") as stored:
        for name in given.namelist():
            stored.writestr(name, given.read(name))
    assert rows_of(file.getvalue()) == ROWS
    with pytest.raises(InputError, match="corrupt"):
        read(file.getvalue().replace(b"<v>2</v>", b"<v>3</v>"))


def test_the_one_sheet_with_data_is_read_and_of_several_one_must_be_named():
    assert rows_of(workbook(Empty=[], Spaces=[[" "]], Notes=CLEAN)) == ROWS
    several = workbook(Sums=[["sum"], ["=1+2"]], Empty=[], Notes=CLEAN)
    assert rows_of(several, "sheet=notes") == ROWS
    with pytest.raises(InputError, match=r'several sheets with data: "Sums", "Notes".*sheet=Sums'):
        read(several)
    with pytest.raises(InputError, match=r'no sheet "Other".*"Sums", "Empty", "Notes"'):
        read(several, "sheet=Other")


@pytest.mark.parametrize(
    ("rows", "options", "passed_over"),
    [
        ([["Sales"], [], *CLEAN], (), [1]),
        ([[], ["Sales", None, None, DAY], ["Region", "North"], *CLEAN], (), [2]),
        ([["Sales"], *([None, *row] for row in CLEAN)], (), [1]),
        ([*CLEAN[:2], [], [" "], CLEAN[0], CLEAN[2]], (), [1]),
        ([[], ["a", "b"], *CLEAN], ("skipRows=2",), []),
    ],
)
def test_a_sheet_as_people_lay_it_out_reads_like_a_clean_one(rows, options, passed_over):
    table, counts = read(workbook(rows), *options)
    assert (table.to_pylist(), list(counts.values())) == (ROWS, passed_over)


def test_columns_without_a_name_keep_their_values():
    assert rows_of(workbook([["text", 2025], ["a", 1, "aside"]])) == [{"text": "a", "2025": 1, "_c2": "aside"}]
    assert rows_of(workbook([[1, "a"]]), "header=false") == [{"_c0": 1, "_c1": "a"}]


def test_a_workbook_past_a_limit_is_refused_before_its_cells_are_read(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="stray cells"):
        read(file.getvalue())
    content = workbook([["text"], *[["a" * 30_000]] * 10])
    monkeypatch.setattr(module, "MAX_BYTES", len(content))
    with pytest.raises(InputError, match="more than the limit"):
        read(content)
