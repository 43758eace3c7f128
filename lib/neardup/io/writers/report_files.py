"""report.html and review.csv in a folder. People write into the sheet, so the page records its digest."""

import hashlib

from neardup.io.fs.base import FileSystem

PAGE, SHEET = "report.html", "review.csv"


def write_report_files(files: FileSystem, folder: str, page: bytes, sheet: bytes) -> list[str]:
    """Write the page, and the sheet unless the one there has edits. Return the names of the files written."""
    contents = {PAGE: page + _stamp_of(sheet)}
    if not has_edited_sheet(files, folder) or files.read_bytes(f"{folder}/{SHEET}") == sheet:
        contents[SHEET] = sheet
    for name, data in contents.items():
        files.write_bytes(f"{folder}/{name}", data)
    return list(contents)


def has_edited_sheet(files: FileSystem, folder: str) -> bool:
    """Whether there is a sheet other than, byte for byte, the one that was written with the page beside it."""
    page, sheet = f"{folder}/{PAGE}", f"{folder}/{SHEET}"
    if not files.exists(sheet):
        return False
    return not (files.exists(page) and files.read_bytes(page).endswith(_stamp_of(files.read_bytes(sheet))))


def _stamp_of(sheet: bytes) -> bytes:
    return f"\n<!-- {SHEET} sha256 {hashlib.sha256(sheet).hexdigest()} -->\n".encode()
