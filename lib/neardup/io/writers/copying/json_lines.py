"""Writing the objects of JSON files as JSON Lines, with every value spelled as it was."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from neardup.io.formats.json.records import literals_in, on_one_line, with_new_key, without
from neardup.names import HIVE_NULL

_ESCAPED_BY_HIVE = re.compile(r"""[\0-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def with_keys(records: Any, values: Mapping[str, object]) -> Any:
    """Add the same values to each record."""
    for key, value in values.items():
        records = records.to_pylist() if isinstance(records, pa.Array) else records
        records = [with_new_key(record, key, value, as_ascii=False) for record in records]
    return records


def append_json_lines(records: pa.Array, partition_by: Sequence[str], root: Path, name: str) -> None:
    """Add each record to the file of this name in its folder. The keys of `partition_by` move to the folder's name."""
    by_folder = defaultdict(list)
    is_ready = pc.match_substring_regex(records, r"\A\{[^\x00-\x1f]*\n\z").to_pylist()  # much sooner than in Python
    for record, is_a_line in zip(records.to_pylist(), is_ready):
        line = record[:-1] if is_a_line else on_one_line(record)
        literals = literals_in(line) if partition_by else {}
        folder = "/".join(f"{_escaped(key)}={_folder_value(literals.get(key, 'null'))}" for key in partition_by)
        by_folder[folder].append(without(line, partition_by) if partition_by else line)
    for folder, lines in by_folder.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        with (root / folder / name).open("a", encoding="utf-8", newline="") as file:
            file.writelines(f"{line}\n" for line in lines)


def _folder_value(literal: str) -> str:
    return HIVE_NULL if literal == "null" else _escaped(json.loads(literal) if literal.startswith('"') else literal)


def _escaped(text: str) -> str:
    return _ESCAPED_BY_HIVE.sub(lambda found: f"%{ord(found[0]):02X}", text)
