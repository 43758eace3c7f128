"""What can be told from the text of users' SQL, before Spark sees it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from neardup.errors import InputError
from neardup.names import quoted

_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:[^`]|``)*`|--[^\n]*|/\*.*?\*/|\w+|\|\||[=!<>]+|\S""", re.DOTALL
)
_NAMED = re.compile(r"(.+)\s+as\s+(`(?:[^`]|``)+`|\w+)\s*", re.IGNORECASE | re.DOTALL)
_TAKES_TEXT = re.compile(
    "concat|concat_ws|string|binary|lower|upper|[lrb]?trim|[lr]pad|left|right|substr|substring|substring_index|length|"
    r"split|split_part|replace|translate|regexp_\w+|unhex|contains|startswith|endswith|md5|sha\d?|"
    r"(try_)?to_(date|number)_\w+"
)
_PASSES_ON = ("coalesce", "nvl", "ifnull", "nullif")
_TEXT_FOLLOWS = re.compile(r"""([=!<>]+|(not )?(in|[ri]?like))( \()? ['"]|\|\||as string\b""")
_KEYWORDS = {"and", "as", "case", "else", "end", "false", "in", "is", "not", "null", "or", "then", "true", "when"}
_TERM_ENDS = ("", ",", "as", "asc", "desc", "nulls")

Use = Literal["text", "number", "either"]


class SqlError(InputError):
    """A fault in the user's SQL, whose message repeats that SQL."""


def selections(select: Iterable[str], option_prefix: str = "--") -> Iterator[tuple[str, str]]:
    """Split each --select into its name and its SQL."""
    for given in select:
        if not (named := _NAMED.fullmatch(given)):
            raise SqlError(f'{option_prefix}select {given!r} has no name. Write it as "EXPR AS NAME".')
        yield named[2][1:-1].replace("``", "`") if named[2].startswith("`") else named[2], named[1]


def tokens_of(sql: str) -> list[str]:
    """Split SQL into tokens, in lower case. A quoted text or name is one token."""
    return [token.lower() for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]


def calls_in(sql: str) -> set[str]:
    """List the words before an opening bracket, with a point before those that a catalog or schema qualifies."""
    tokens = ["", *tokens_of(sql)]
    triples = zip(tokens, tokens[1:], tokens[2:])
    called = ((before, word.strip("`")) for before, word, after in triples if after == "(" and re.match(r"[\w`]", word))
    return {f".{word}" if before == "." else word for before, word in called}


def split_terms(sql: str) -> list[str]:
    """Split a list of expressions at the commas between them."""
    terms, start, depth = [], 0, 0
    for token in _TOKEN.finditer(sql):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if token[0] == "," and not depth:
            terms.append(sql[start : token.start()])
            start = token.end()
    return [*terms, sql[start:]]


def names_in(sql: str) -> list[str]:
    """List the words that may name a column, in order and in lower case."""
    tokens = tokens_of(sql)
    words = (token for token, following in zip(tokens, [*tokens[1:], ""]) if following != "(")
    return [word.strip("`") for word in words if re.match(r"`.|[^\W\d]", word) and word not in _KEYWORDS]


def uses_of(name: str, sql: str) -> Iterator[Use]:
    """Tell how the SQL treats a column, at each place that names it. A column that stands alone may be either."""
    tokens = tokens_of(sql)
    functions: list[str] = []  # that of each open bracket
    for place, token in enumerate(tokens):
        before, after = tokens[place - 1] if place else "", [*tokens[place + 1 : place + 5], ""]
        if token == "(":
            functions.append(functions[-1] if before in _PASSES_ON and functions else before)
        elif token == ")":
            del functions[-1:]
        elif token in (name.lower(), quoted(name.lower())) and before != "as" and after[0] != "(":
            is_argument = bool(functions) and before in ("(", ",") and after[0] in (",", ")")
            is_alone = not functions and before in ("", ",") and after[0] in _TERM_ENDS
            is_beside_text = before == "||" or _TEXT_FOLLOWS.match(" ".join(after))
            if is_beside_text or (is_argument and _TAKES_TEXT.fullmatch(functions[-1])):
                yield "text"
            else:
                yield "either" if is_alone or after[0] == "is" else "number"


def with_stars_expanded(sql: str, columns: Sequence[str]) -> str:
    """Spell out each `*` and `* except (...)` among a function's arguments as these columns."""
    tokens = list(_TOKEN.finditer(sql))
    words = [token[0].lower() for token in tokens]
    for place in reversed(range(2, len(words) - 1)):
        if words[place] != "*" or words[place - 1] not in ("(", ",") or words[place - 2 : place] == ["count", "("]:
            continue
        last = place
        if words[place + 1 : place + 3] == ["except", "("] and ")" in words[place:]:
            last = words.index(")", place)
        left_out = {word.strip("`") for word in words[place + 3 : last]} - {","}
        # Spark itself explains a name that is no column. An id that was generated is none, but may be named.
        if left_out - {"id"} <= set(map(str.lower, columns)):
            listed = ", ".join(quoted(name) for name in columns if name.lower() not in left_out)
            sql = sql[: tokens[place].start()] + listed + sql[tokens[last].end() :]
    return sql


def unquoted_names(sql: str, columns: Sequence[str]) -> list[str]:
    """List the columns that stand in the SQL without the backticks that their names need."""
    bare = _TOKEN.sub(lambda token: " " if token[0][0] in "'\"`" and len(token[0]) > 1 else token[0], sql).lower()
    return [name for name in columns if re.search(r"\W", name) and name.lower() in bare]


def as_identifier(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else quoted(name)


def as_argument(sql: str) -> str:
    """Quote SQL for a shell, in double quotes where those are safe."""
    return shlex.quote(sql) if re.search(r'[`$"!\\]', sql) else f'"{sql}"'
