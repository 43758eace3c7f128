"""Edits to the text of one JSON object. Every other character stays, since parsing and dumping would respell values."""

import json
import re
from collections.abc import Iterator, Sequence

from neardup.errors import InputError

LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # in parsed text, where each pair has become one character
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_KEY = re.compile(rf"[\s,{{]*({_STRING})\s*:\s*")
_STRING_OR_BREAK = re.compile(rf"({_STRING})|[\t\r\n]\s*")
_CONTROL = re.compile("[\0-\x1f]")
_decode = json.JSONDecoder(strict=False).raw_decode


class Literal(str):
    """A value that is JSON text already."""


def _members(record: str) -> Iterator[tuple[str, int, int, int]]:
    """Yield each key, with where it starts, and where its value starts and ends."""
    end = 0
    while key := _KEY.match(record, end):
        end = _decode(record, key.end())[1]
        yield _decode(key[1])[0], key.start(1), key.end(), end


def literals_in(record: str) -> dict[str, str]:
    """Map each key to the text of its value."""
    return {key: record[start:end] for key, _, start, end in _members(record)}


def without(record: str, keys: Sequence[str]) -> str:
    return "{" + ", ".join(record[start:end] for key, start, _, end in _members(record) if key not in keys) + "}"


def on_one_line(text: str) -> str:
    """Take out the line breaks between values, and escape any control characters within strings."""
    text = text.strip()
    if not _CONTROL.search(text):
        return text
    return _STRING_OR_BREAK.sub(lambda found: _CONTROL.sub(_escape, found[1] or ""), text)


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def with_value(record: str, path: Sequence[str], value: object, as_ascii: bool) -> str:
    """Replace the value at a path of keys, or add it. Of a repeated key, the last is replaced."""
    places = [(start, end) for key, _, start, end in _members(record) if key == path[0]]
    if not places:
        return with_new_key(record, path[0], value, as_ascii)
    start, end = places[-1]
    old = record[start:end]
    if path[1:]:
        return record[:start] + with_value(old, path[1:], value, as_ascii) + record[end:]
    if type(value) is str and "?" in value and old.startswith('"') and LONE_SURROGATE.search(text := _decode(old)[0]):
        value = "\n".join(_with_surrogates(line, text, path[0]) for line in value.split("\n"))
    return record[:start] + _literal(value, as_ascii) + record[end:]


def with_new_key(record: str, key: str, value: object, as_ascii: bool) -> str:
    end = len(record[: record.rindex("}")].rstrip())
    comma = "" if record[end - 1] == "{" else ", "
    return f"{record[:end]}{comma}{json.dumps(key)}: {_literal(value, as_ascii)}{record[end:]}"


def _literal(value: object, as_ascii: bool) -> str:
    if isinstance(value, Literal):
        return value
    return LONE_SURROGATE.sub(_escape, json.dumps(value, ensure_ascii=as_ascii, default=str))


def _with_surrogates(line: str, whole: str, key: str) -> str:
    """Find a line of trimmed text in the whole, to put back the lone surrogates that Spark saw as "?"."""
    if "?" not in line:
        return line
    found = re.finditer(f"(?={re.escape(line)})", LONE_SURROGATE.sub("?", whole))
    spellings = {whole[place.start() : place.start() + len(line)] for place in found}
    if len(spellings) != 1:
        raise InputError(
            f'a text under "{key}" has half of a surrogate pair, whose place cannot be told once it is trimmed. '
            "Mend that text, or drop whole rows with --drop-over 0."
        )
    return spellings.pop()
