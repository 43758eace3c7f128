"""review.csv: the members of each cluster on adjacent lines, for a spreadsheet."""

import csv
import io
import re

from neardup.report.findings import Findings

# Excel's cells hold 32,767 characters.
LONGEST_CELL = 32_000
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe before it keeps it text."""
    cell = cell.replace("\0", "�")
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def review_sheet(found: Findings, cell_characters: int) -> bytes:
    sheet = io.StringIO()
    writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
    names = ["reference_id", "side", "id"] if found.is_match else ["cluster_id", "id", "keep", "duplicate_of"]
    writer.writerow(map(as_text, [*names, found.measure, *found.fields]))
    longest = min(cell_characters, LONGEST_CELL)
    for member in found.review:
        if found.is_match:
            cells = [member.cluster_id, "reference" if member.keep else "input", member.id]
        else:
            cells = [member.cluster_id, member.id, str(member.keep).lower(), member.duplicate_of or ""]
        score = "" if member.score is None else f"{member.score:.6g}"
        texts = [start[:longest] + "…" * (is_cut or len(start) > longest) for start, is_cut in found.texts_of(member)]
        writer.writerow(map(as_text, [*cells, score, *texts, *[""] * (len(found.fields) - len(texts))]))
    # Without the byte order mark, Excel does not read UTF-8.
    return sheet.getvalue().encode("utf-8-sig")
