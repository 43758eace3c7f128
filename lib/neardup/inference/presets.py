"""Whether several columns are a record or several texts, and whether chats can be compared part by part."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StringType

from neardup.rows.chats import chats_in
from neardup.rows.expressions import find_column
from neardup.settings.base import Inference
from neardup.sql.columns import union_of
from neardup.wording import agreeing

# Words in the names of columns.
_PROSE_WORDS = re.compile(
    "(instruction|input|output|prompt|completion|response|question|answer|query|context|passage|paragraph|sentence|text"
    "|body|content|article|document|abstract|summary|message|reply|comment|review|chosen|rejected|problem|solution"
    "|premise|hypothesis|translation|rationale|explanation|docstring)s?"
)
_RECORD_WORDS = re.compile(
    "((sur|first|last|full)?name|address|street|city|town|zip|zipcode|postcode|postal|phone|email|mail|birth|dob"
    "|company|author|artist|venue|publisher|brand|manufacturer|sku|isbn)(e?s)?"
)
# Names, addresses and titles are nearly always shorter.
LONG_BYTES = 120
# Beside a name or an address, a text must be this long and hold sentences. A list of tracks does not.
SENTENCES_BYTES = 400
_SENTENCE_END = r"\p{Ll}{2}[.?!]\s|[。？！]"


class ComparedColumns(NamedTuple):
    """The chosen rows of the input or of a reference, and the columns that are compared."""

    rows: DataFrame
    names: Sequence[str]
    option_prefix: str

    def hold_chats(self) -> list[bool]:
        return [bool(chats_in(self.rows, name, f"{self.option_prefix}column")) for name in self.names]

    def texts(self) -> DataFrame:
        """Select the columns as `text_0` and so on, with null for any that is not text."""
        found = (find_column(self.rows, name, f"{self.option_prefix}column") for name in self.names)
        texts = (column if isinstance(kind, (StringType, BinaryType)) else F.lit(None) for column, kind in found)
        return self.rows.select(*(text.cast("string").alias(f"text_{number}") for number, text in enumerate(texts)))


def with_preset(options: Any, sides: Sequence[ComparedColumns]) -> Any:
    is_open = len(options.column) > 1 and not options.given.keys() & {"preset", "weights", "record_rule"}
    if not is_open:
        return options
    if getattr(options, "containment", False) or len(sides[0].names) != len(sides[-1].names):
        return options.inferring(Inference("preset", "records", "the columns are not compared one with one"))
    if reason := _evidence_of_prose(sides):
        return options.inferring(Inference("preset", "texts", reason), preset="texts")
    reason = "neither the columns' names nor their values show prose"
    return options.inferring(Inference("preset", "records", reason), preset="records")


def with_chat_rule(options: Any, sides: Sequence[ComparedColumns]) -> Any:
    chats = [side.hold_chats() for side in sides]
    if options.joins_chats or not any(map(any, chats)):
        return options
    if chats[0] != chats[-1]:
        return options.inferring(Inference("chat_rule", "text", "only one side holds chats"), chat_rule="text")
    inference = Inference("chat_rule", "parts", "the rows are chats, whose questions and answers must each match")
    return options if "chat_rule" in options.given else options.inferring(inference)


def _evidence_of_prose(sides: Sequence[ComparedColumns]) -> str | None:
    if chats := [name for side in sides for name, is_chat in zip(side.names, side.hold_chats()) if is_chat]:
        return f'"{chats[0]}" holds chats'
    names = sides[0].names
    kinds = [{_kind_of_name(name) for name in alike} for alike in zip(*(side.names for side in sides))]
    for_prose = [name for name, kind in zip(names, kinds) if "prose" in kind]
    has_record_field = any("record" in kind for kind in kinds)
    if len(for_prose) > has_record_field:
        listed = ", ".join(f'"{name}"' for name in for_prose)
        return f"{listed} {agreeing(len(for_prose), 'is a name', 'are names')} for prose"
    for name, (filled, long, sentences) in zip(names, _length_counts(sides)):
        if 2 * (sentences if has_record_field and name not in for_prose else long) > filled:
            return f'most values of "{name}" are long texts'
    return None


def _kind_of_name(name: str) -> str | None:
    """Tell whether a column's name suggests a record or prose. In "address_text", the record's word says more."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if any(map(_RECORD_WORDS.fullmatch, words)):
        return "record"
    return "prose" if words and _PROSE_WORDS.fullmatch(words[-1]) else None


def _length_counts(sides: Sequence[ComparedColumns]) -> list[tuple[int, int, int]]:
    """Count, for each column, the values that are filled, that are long, and that are long and hold sentences."""
    rows, counts = union_of(side.texts() for side in sides), []
    for name in rows.columns:
        size = F.octet_length(name)
        has_sentences = (size >= SENTENCES_BYTES) & F.substring(name, 1, 4 * SENTENCES_BYTES).rlike(_SENTENCE_END)
        counts.append(F.array(F.count_if(size > 0), F.count_if(size >= LONG_BYTES), F.count_if(has_sentences)))
    return list(map(tuple, rows.agg(*counts).collect()[0]))  # type: ignore[arg-type]
