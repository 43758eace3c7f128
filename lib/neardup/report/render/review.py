"""review.csv: the members of each cluster on adjacent lines, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from neardup.report.findings import LONGEST_CELL, CutFindings, Findings

_CUT_COLUMNS = ("id", "start", "end", "source_id", "before", "cut", "after")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that starts like a formula, which a spreadsheet would otherwise run."""
    cell = cell.replace("\0", "�")
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def review_sheet(found: Findings | CutFindings) -> bytes:
    sheet = io.StringIO(newline="")
    rows = _member_rows(found) if isinstance(found, Findings) else [_CUT_COLUMNS, *found.cuts]
    csv.writer(sheet, quoting=csv.QUOTE_ALL).writerows((as_text(str(cell)) for cell in row) for row in rows)
    return sheet.getvalue().encode("utf-8-sig")  # without the byte order mark, Excel does not read UTF-8


def _member_rows(found: Findings) -> Iterator[list[str]]:
    names = ["reference_id", "side", "id"] if found.is_match else ["cluster_id", "id", "keep", "duplicate_of"]
    fields = found.fields
    yield [*names, found.measure, *fields]
    longest = min(found.bytes_a_review_row // max(len(fields), 1), LONGEST_CELL)
    for member in found.review:
        if found.is_match:
            cells = [member.cluster_id, "reference" if member.keep else "input", member.id]
        else:
            cells = [member.cluster_id, member.id, str(member.keep).lower(), member.duplicate_of or ""]
        score = "" if member.score is None else f"{member.score:.6g}"
        texts = [str(text.cut_to(longest)) for text in found.texts_of(member)]
        yield [*cells, score, *texts, *[""] * (len(fields) - len(texts))]
