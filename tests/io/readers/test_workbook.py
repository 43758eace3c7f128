from datetime import date, datetime

import pytest

from neardup.errors import InputError
from tests.files import lines_of, summary_in, workbook

TEXT = "the same few words stand in both of these rows"


@pytest.mark.end_to_end
def test_a_folder_of_workbooks_is_one_table_here_and_through_another_scheme(save, read, tmp_path, viewfs):
    save("a.xlsx", workbook([["text", "phone", "at"], ["a", 2025550187, date(2025, 10, 2)]]))
    save("b.xlsm", workbook([["Calls"], [], ["AT", "Text", "Phone"], [datetime(2019, 9, 3, 4, 5), "b", "none"]]))
    save("~$a.xlsx", b"\x05owner")
    expected = [
        {"id": "a.xlsx#000000000001", "text": "a", "phone": "2025550187", "at": datetime(2025, 10, 2)},
        {"id": "b.xlsm#000000000001", "text": "b", "phone": "none", "at": datetime(2019, 9, 3, 4, 5)},
    ]
    assert read(tmp_path) == read(viewfs) == expected
    save("c.xlsx", workbook([["text", "phone"], ["c", 1]]))
    with pytest.raises(InputError, match=r'c\.xlsx lacks the column "at"'):
        read(tmp_path)


def test_a_named_sheet_is_deduplicated_by_its_dates_kept_and_explained(save, command, tmp_path):
    rows = [["Notes"], ["id", "text", "day"], [7, TEXT, date(2019, 9, 3)], [8, TEXT, date(2025, 10, 2)]]
    path, out = save("a.xlsx", workbook(Cover=[["Ours"]], Notes=rows)), tmp_path / "out"
    options = "--read-option", "sheet=Notes", "--keep", "day desc", "--write-kept"
    status, message = command("dedup", path, out, *options, "--kept-format", "same")
    assert status == 2 and "--kept-format csv" in message
    assert command("dedup", path, out, *options)[0] == 0
    assert lines_of(out / "kept") == [{"id": 8, "text": TEXT, "day": date(2025, 10, 2)}]
    assert "Passed over lines of a title above the header: 1." in summary_in(out)["notes"]
    status, explanation = command("explain", out, 7)
    assert status == 0 and "same few words" in explanation


def test_a_totals_row_in_a_sheet_is_refused_as_in_a_csv_file(save, read):
    with pytest.raises(InputError, match="totals row"):
        read(save("a.xlsx", workbook([["id", "text"], [1, "a"], [2, "b"], ["Total", None]])))
