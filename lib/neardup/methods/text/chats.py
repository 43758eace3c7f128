"""Reading a chat, in the spellings of OpenAI, Anthropic, Gemini and ShareGPT, into the parts that are compared."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from neardup.errors import InputError

# In a value, a field that starts with this byte is a chat: a JSON array of turns. No UTF-8 text holds the byte.
CHAT_MARK = b"\xfe"
PART_NAMES = ("what the user says", "what answers it", "the system turns")
# A shingle has six bits for the number of its part.
MOST_PARTS = 64
# A shorter system prompt is taken for an instruction, and is ignored. A longer one may hold the very document.
MOST_IGNORED_SYSTEM_TOKENS = 100

SPEAKER_KEYS = ("role", "from", "speaker", "author", "sender")
CONTENT_KEYS = ("content", "value", "text", "parts")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "refusal")
_CALL_KEYS = ("tool_calls", "function_call", "functioncall")
_FILE_KEYS = ("image", "images", "image_url", "audio", "video", "file", "files", "attachments")
_RESULT_KEYS = ("output", "response", "function_response", "functionresponse")
# These differ between two recordings of one chat.
_INCIDENTAL_KEYS = {"id", "call_id", "tool_call_id", "tool_use_id", "index", "signature", "cache_control", "type"}

_USERS, _SYSTEMS = {"user", "human", "prompter"}, {"system", "developer"}
_ANSWERERS = {"assistant", "gpt", "model", "bot", "ai", "tool", "function", "observation", "function_call"}
_CALLERS = {"function_call", "tool_call"}
_TEXT_TYPES = {None, "text", "input_text", "output_text"}
_ANSWERING_TYPES = {"tool_result", "function_call_output", "thinking", "reasoning", "refusal"}
_CALL_TYPES = {"tool_use", "function_call", "tool_call"}
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")


@dataclass
class Chat:
    user: list[str] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    system: list[str] = field(default_factory=list)
    exact: list[Any] = field(default_factory=list)  # tool calls, and references to pictures and files, in order

    @property
    def texts(self) -> list[bytes]:
        """The text of each part, in the order of `PART_NAMES`."""
        return ["\n".join(part).encode(errors="surrogatepass") for part in (self.user, self.answer, self.system)]

    @property
    def exact_digest(self) -> int:
        spelled = json.dumps(_canonical(self.exact), sort_keys=True).encode()
        return int.from_bytes(hashlib.blake2b(spelled, digest_size=8).digest(), "little")


def require_few_parts(are_chats: Iterable[bool]) -> None:
    """Refuse columns that make too many parts, given for each whether it holds chats."""
    if (parts := sum(len(PART_NAMES) if is_chat else 1 for is_chat in are_chats)) > MOST_PARTS:
        raise InputError(
            f"these columns make {parts} parts, and --preset texts compares {MOST_PARTS} at most. "
            "Join some into one text, or give --preset records."
        )


def read_chat(turns_as_json: bytes) -> Chat:
    turns = [_filled(turn) for turn in json.loads(turns_as_json) if isinstance(turn, dict)]
    speakers = [str(next((turn[key] for key in SPEAKER_KEYS if key in turn), "")).lower() for turn in turns]
    users, chat = _users_among(speakers), Chat()
    for speaker, turn in zip(speakers, turns):
        part = chat.system if speaker in _SYSTEMS else chat.user if speaker in users else chat.answer
        if speaker in _CALLERS or turn.get("type") in _CALL_TYPES:
            _add_calls(chat, next((turn[key] for key in CONTENT_KEYS if key in turn), turn))
        else:
            _add_turn(chat, part, turn)
    return chat


def _users_among(speakers: list[str]) -> set[str]:
    """Choose the speakers who count as the user. Among names such as "customer", that is the first to speak."""
    if _USERS.intersection(speakers):
        return _USERS
    return set([speaker for speaker in speakers if speaker not in _SYSTEMS][:1]) - _ANSWERERS


def _filled(entries: dict[str, Any]) -> dict[str, Any]:
    """Drop an object's empty keys, and lower the others. Spark gives every object the keys of all the others."""
    return {key.lower(): value for key, value in entries.items() if value not in (None, "", [], {})}


def _add_turn(chat: Chat, part: list[str], turn: dict[str, Any]) -> None:
    """Add a turn's text, calls and files. Other keys, such as a time or a model's name, say nothing of the content."""
    for key in filter(turn.__contains__, _REASONING_KEYS):
        _add_content(chat, chat.answer, turn[key])
    for key in filter(turn.__contains__, CONTENT_KEYS):
        _add_content(chat, part, turn[key])
    for key in filter(turn.__contains__, _RESULT_KEYS):
        chat.answer.append(_as_text(turn[key]))
    for key in filter(turn.__contains__, _CALL_KEYS):
        _add_calls(chat, turn[key])
    chat.exact += (_parsed(turn[key]) for key in _FILE_KEYS if key in turn)


def _add_content(chat: Chat, part: list[str], content: Any) -> None:
    """Add a text, or a list of blocks. Where a file holds both, a reader gives the list as JSON text."""
    if isinstance(content, str) and _LIST_OF_OBJECTS.match(content) and _are_blocks(blocks := _parsed(content)):
        content = blocks
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            _add_block(chat, part, _filled(block))
        elif block is not None:
            part.append(_as_text(block))


def _are_blocks(parsed: Any) -> bool:
    """Whether parsed JSON is a list of content blocks. Any other JSON that somebody wrote in a turn is text."""

    def is_block(entry: Any) -> bool:
        kind = entry.get("type") if isinstance(entry, dict) else None
        return isinstance(kind, str) and (kind in entry or kind in _TEXT_TYPES | _ANSWERING_TYPES | _CALL_TYPES)

    return isinstance(parsed, list) and any(map(is_block, parsed))


def _add_block(chat: Chat, part: list[str], block: dict[str, Any]) -> None:
    kind = str(block["type"]) if "type" in block else None
    if kind in _CALL_TYPES:
        return _add_calls(chat, block)
    _add_turn(chat, chat.answer if kind in _ANSWERING_TYPES else part, block)
    # Whatever else it holds may be a picture or a file, in a spelling of its own.
    read = (*CONTENT_KEYS, *_REASONING_KEYS, *_RESULT_KEYS, *_CALL_KEYS, *_FILE_KEYS, *_INCIDENTAL_KEYS)
    if rest := {key: _parsed(value) for key, value in block.items() if key not in read}:
        is_text = kind in _ANSWERING_TYPES or (kind in _TEXT_TYPES and "text" in block)
        chat.exact += [] if is_text else [rest]


def _add_calls(chat: Chat, calls: Any) -> None:
    calls = _parsed(calls)
    for call in calls if isinstance(calls, list) else [calls]:
        if isinstance(call, dict):
            call = _parsed(call.get("function") or call)
        if isinstance(call, dict):
            call = {key: _parsed(value) for key, value in _filled(call).items() if key not in _INCIDENTAL_KEYS}
        chat.exact += [call] if call else []


def _parsed(value: Any) -> Any:
    """Parse the object or list that a text spells, so that spacing and the order of keys do not count."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(_canonical(value), ensure_ascii=False, sort_keys=True)


def _canonical(value: Any) -> Any:
    """Remove what depends on the other rows of a file: null keys, and the fractions that whole numbers gained."""
    if isinstance(value, dict):
        return {key: _canonical(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
