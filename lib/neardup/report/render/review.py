"""review.csv: the members of each cluster on adjacent lines, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from neardup.report.findings import CutFindings, Findings

# Excel's cells hold 32,767 characters.
LONGEST_CELL = 32_000
SHEET_BYTES = 40_000_000
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe before it keeps it text."""
    cell = cell.replace("\0", "�")
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def bytes_a_line(found: Findings) -> int:
    return min(SHEET_BYTES // max(len(found.review), 1), 2 * LONGEST_CELL)


def review_sheet(found: Findings | CutFindings) -> bytes:
    data = io.BytesIO()
    # Without the byte order mark, Excel does not read UTF-8.
    sheet = io.TextIOWrapper(data, "utf-8-sig", newline="")
    lines = _member_lines(found) if isinstance(found, Findings) else _cut_lines(found)
    csv.writer(sheet, quoting=csv.QUOTE_ALL).writerows(map(as_text, line) for line in lines)
    sheet.flush()
    return data.getvalue()


def _member_lines(found: Findings) -> Iterator[list[str]]:
    names = ["reference_id", "side", "id"] if found.is_match else ["cluster_id", "id", "keep", "duplicate_of"]
    fields = found.fields
    yield [*names, found.measure, *fields]
    longest = min(bytes_a_line(found) // max(len(fields), 1), LONGEST_CELL)
    for member in found.review:
        if found.is_match:
            cells = [member.cluster_id, "reference" if member.keep else "input", member.id]
        else:
            cells = [member.cluster_id, member.id, str(member.keep).lower(), member.duplicate_of or ""]
        score = "" if member.score is None else f"{member.score:.6g}"
        texts = [str(text.cut_to(longest)) for text in found.texts_of(member)]
        yield [*cells, score, *texts, *[""] * (len(fields) - len(texts))]


def _cut_lines(found: CutFindings) -> Iterator[list[str]]:
    yield ["id", "start", "end", "source_id", "before", "cut", "after"]
    yield from (list(map(str, cut)) for cut in found.cuts)
