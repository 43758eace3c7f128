"""Checks on a workbook's zip archive, for what calamine would silently misread."""

import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_TAG = rb"(?:\w+:)?"  # Some programs write <x:c> for <c>.
_CELL = rb'<%sc r="([A-Z]+)([0-9]+)"' % _TAG
_FORMULA = rb"<%sf\b[^>]*(?:/>|>[^<]*</%sf>)" % (_TAG, _TAG)
# A formula whose result is empty text has the type "str".
_BEFORE_RESULT = rb'%s(?![^>]*t="str")[^>/]*>%s' % (_CELL, _FORMULA)
_NO_RESULT = rb"</|<%sv\s*/>|<%sv></" % (_TAG, _TAG)
_NEGATIVE = re.compile(rb"%s[^>/]*>(?:%s)?<%sv>-" % (_CELL, _FORMULA, _TAG))
_STALE_RESULTS = re.compile(rb'fullCalcOnLoad="(1|true)"')

Cell = tuple[int, int]  # row and column, from 1


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Sum the bytes of all but the pictures, which are never read."""
    return sum(info.file_size for info in archive.infolist() if not re.match("xl/media/|Pictures/", info.filename))


def first_uncalculated_cell(archive: zipfile.ZipFile, sheet: str) -> Cell | None:
    """Find a formula with no result. Programs leave it out, or write 0 and ask Excel to calculate on opening."""
    if b"f>" not in (xml := _sheet_xml(archive, sheet)):
        return None
    placeholder = rb"|<v>0<" if _STALE_RESULTS.search(archive.read(_WORKBOOK)) else b""
    return next(_cells(re.compile(b"%s(?:%s%s)" % (_BEFORE_RESULT, _NO_RESULT, placeholder)), xml), None)


def negative_cells(archive: zipfile.ZipFile, sheet: str) -> set[Cell]:
    """Find the negative numbers. A date before 1900 is one, and calamine keeps only its time of day."""
    return set(_cells(_NEGATIVE, _sheet_xml(archive, sheet)))


def _cells(pattern: re.Pattern[bytes], xml: bytes) -> Iterator[Cell]:
    for letters, row in (found.groups() for found in pattern.finditer(xml)):
        yield int(row), sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _sheet_xml(archive: zipfile.ZipFile, sheet: str) -> bytes:
    """Read a sheet's XML. There is none in .xlsb and .ods, which are laid out in other ways."""
    if _WORKBOOK not in archive.namelist():
        return b""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    ids = [value for found in sheets if found.get("name") == sheet for key, value in found.items() if key[-3:] == "}id"]
    relations = ElementTree.fromstring(archive.read(_RELATIONS))
    targets = (relation.attrib["Target"] for relation in relations if relation.get("Id") in ids)
    return b"".join(archive.read(f"xl/{target.removeprefix('/').removeprefix('xl/')}") for target in targets)
