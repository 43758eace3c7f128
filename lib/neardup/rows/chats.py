"""Columns that hold chats."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from neardup.methods.text.chats import CHAT_MARK, CONTENT_KEYS, SPEAKER_KEYS
from neardup.rows.expressions import find_column

# What a chat that is joined into one text takes of its turns. Stores hold such texts, so these stay as they are.
_TEXT_FIELDS, _SPEAKER_FIELDS = ("content", "value", "text"), ("role", "from")


class Chats(NamedTuple):
    turns: Column
    kind: Any  # an array of structs or of maps
    text_fields: Sequence[str] = _TEXT_FIELDS

    def marked_json(self) -> Column:
        """Spell the turns as JSON after `CHAT_MARK`, for methods/text/chats.py to read."""
        turns, element = self.turns, self.kind.elementType
        names = element.names if isinstance(element, T.StructType) else []
        if unwanted := [name for name in names if name.lower() in {*_TEXT_FIELDS} - {*self.text_fields}]:
            turns = F.transform(turns, lambda turn: turn.dropFields(*unwanted))
        as_json = F.coalesce(F.to_json(turns, {"ignoreNullFields": "true", "timeZone": "UTC"}), F.lit("[]"))
        return F.concat(F.lit(bytearray(CHAT_MARK)).cast("string"), as_json)

    def joined(self, unwraps_blocks: bool) -> Column | None:
        """Join the text of all turns but the system's, or give None where no field holds any."""
        return _spoken(self.turns, self.kind, self.text_fields, unwraps_blocks)


def chats_in(rows: DataFrame, name: str, option: str = "--column") -> Chats | None:
    """Find the chats that a name leads to, if any: an array of turns, or the path to their text."""
    column, kind = find_column(rows, name, option)
    turns, _, field = name.rpartition(".")
    is_path = turns and field.lower() in _TEXT_FIELDS and name.lower() not in map(str.lower, rows.columns)
    if is_path and isinstance(kind, T.ArrayType) and _are_turns((parent := find_column(rows, turns, option))[1]):
        return Chats(*parent, [field.lower()])
    return Chats(column, kind) if _are_turns(kind) else None


def _are_turns(kind: T.DataType) -> bool:
    turn = kind.elementType if isinstance(kind, T.ArrayType) else None
    if isinstance(turn, T.MapType):  # what Spark makes of Python's dicts
        return isinstance(turn.keyType, T.StringType)
    fields = {field.name.lower(): field.dataType for field in turn} if isinstance(turn, T.StructType) else {}
    contents = [fields[name] for name in CONTENT_KEYS if name in fields]
    has_text = any(isinstance(content, (T.StringType, T.ArrayType)) for content in contents)
    return has_text or bool(contents and fields.keys() & SPEAKER_KEYS)


def _spoken(turns: Column, kind: Any, text_fields: Sequence[str], unwraps_blocks: bool) -> Column | None:
    if not (isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StructType)):
        return None
    fields = {field.name.lower(): field for field in kind.elementType}
    for speaker in (fields[name].name for name in _SPEAKER_FIELDS if name in fields):
        turns = _without_system(turns, speaker)
    for field in (fields[name] for name in text_fields if name in fields):
        texts = turns[field.name]
        if isinstance(field.dataType, T.StringType):
            return F.array_join(F.transform(texts, _unwrapped) if unwraps_blocks else texts, "\n")
        if isinstance(field.dataType, T.ArrayType):  # each turn is a list of blocks
            return _spoken(F.flatten(F.array_compact(texts)), field.dataType, _TEXT_FIELDS, False)
    return None


def _without_system(turns: Column, speaker: str) -> Column:
    return F.filter(turns, lambda turn: ~F.lower(turn[speaker].cast("string")).eqNullSafe("system"))


def _unwrapped(content: Column) -> Column:
    """Take the text out of a list of blocks. Where a file has texts beside such lists, a reader gives them as JSON."""
    blocks = F.from_json(content, "array<struct<text: string>>")
    is_blocks = content.startswith("[{") & content.rlike(r'"type": ?"text"')
    return F.coalesce(F.when(is_blocks, F.array_join(blocks["text"], "\n")), content)
