"""What people write into review.csv is never lost."""

import shutil

import pytest

import neardup
from neardup.io.fs import filesystem_for
from neardup.io.writers.report_files import write_report_files
from tests.reference import words

EDITS = {
    "a cell is added": lambda sheet: sheet + b"wrong match\r\n",
    "a spreadsheet saves it": lambda sheet: sheet.decode("utf-8-sig").replace('"', "").encode(),
}


@pytest.fixture
def output(reported, tmp_path):
    return shutil.copytree(reported.output, tmp_path / "out")


def test_report_refreshes_an_untouched_sheet_and_leaves_an_edited_one(command, output):
    sheet = output / "review.csv"
    first = sheet.read_bytes()
    assert command("report", output, "--review-rows", 4)[0] == 0
    assert len(sheet.read_bytes()) < len(first)

    sheet.write_bytes(edited := sheet.read_bytes() + b"wrong match\r\n")
    status, printed = command("report", output)
    assert sheet.read_bytes() == edited
    assert status == 0 and "review.csv may hold edits" in printed and f"Written to {sheet}" not in printed


@pytest.mark.parametrize("is_edited", [False, True])
def test_overwrite_removes_the_report_but_not_an_edited_sheet(command, reported, output, is_edited):
    sheet = output / "review.csv"
    sheet.write_bytes(content := sheet.read_bytes() + b"wrong match\r\n" * is_edited)
    status, printed = command("dedup", reported.output.parent / "rows.parquet", output, "--overwrite")
    assert status == 0 and not (output / "report.html").exists()
    assert (sheet.exists() and sheet.read_bytes() == content) == ("may hold edits" in printed) == is_edited


def test_a_results_report_leaves_a_sheet_that_it_did_not_write(frame, tmp_path):
    (tmp_path / "review.csv").write_text("my notes")
    with neardup.dedup(frame([words(0, 50)] * 2)) as result:
        report = result.report(tmp_path)
    assert (tmp_path / "review.csv").read_text() == "my notes"
    assert report.paths == [str(tmp_path / "report.html")] and "may hold edits" in report._repr_html_()


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_sheet_outlasts_any_number_of_reports_until_it_is_renamed(tmp_path, edit):
    def write(content):
        return write_report_files(filesystem_for(None, str(tmp_path)), str(tmp_path), b"<html>", content)

    sheet, first = tmp_path / "review.csv", '"id"\r\n"1"\r\n'.encode("utf-8-sig")
    write(first)
    sheet.write_bytes(edit(first))
    assert write(first) == write(b"other") == write(b"other") == ["report.html"]
    assert sheet.read_bytes() == edit(first)
    sheet.rename(tmp_path / "mine.csv")
    assert write(b"other") == write(b"newer") == ["report.html", "review.csv"]
    assert sheet.read_bytes() == b"newer"
