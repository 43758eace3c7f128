"""Write lib/neardup/kernels/text/unicode_tables.npz: `python tools/build_unicode_tables.py`.

The data is the Unicode Character Database, copyright Unicode, Inc., under the Unicode License v3
(https://www.unicode.org/license.txt), read through the unicodedata2 and regex packages.
Another Unicode version gives other tokens for new characters, and so changes what stores and signatures mean.
"""

import sys
import unicodedata as pythons_own
from functools import partial
from pathlib import Path

import numpy as np
import regex
import unicodedata2 as ucd

from neardup.kernels.text import unicode_tables as layout

UNICODE_VERSION = "18.0.0"
CHARACTERS = "".join(map(chr, range(sys.maxunicode + 1)))
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
HANGUL_VOWELS_AND_TAILS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
CLASSES = {
    layout.WHITE_SPACE: r"\p{White_Space}",
    layout.DECIMAL: r"\p{Nd}",
    layout.SMALL_LETTER: r"\p{Ll}",
    layout.ALPHANUMERIC: r"[\p{L}\p{N}]",
    layout.CURRENCY: r"\p{Sc}",
    layout.DASH: r"\p{Pd}",
    layout.PUNCTUATION: r"[\p{P}\p{Sk}]",
    layout.MATHS: r"\p{Sm}",
}

nfkc, nfkd = partial(ucd.normalize, "NFKC"), partial(ucd.normalize, "NFKD")


def having(character_class: str) -> list[int]:
    return [found.start() for found in regex.finditer(f"(?V1){character_class}", CHARACTERS)]


def fold(text: str) -> str:
    """Foldings never change once assigned. regex knows newer letters, but treats the Turkish i its own way."""
    flags = regex.UNICODE | regex.IGNORECASE | regex.FULLCASE
    return "".join(regex._regex.fold_case(flags, c) if pythons_own.category(c) == "Cn" else c.casefold() for c in text)


def primary_composites() -> list[tuple[int, int, int]]:
    found = []
    for character in CHARACTERS:
        parts = ucd.decomposition(character).split()
        is_canonical_pair = len(parts) == 2 and not parts[0].startswith("<") and ord(character) not in HANGUL_SYLLABLES
        if is_canonical_pair and ucd.normalize("NFC", character) == character:
            found.append((int(parts[0], 16), int(parts[1], 16), ord(character)))
    return sorted(found)


def plain_traits(seconds: set[int]) -> np.ndarray:
    traits = np.array([ucd.combining(character) << layout.CLASS_SHIFT for character in CHARACTERS], np.uint16)
    traits[having(r"[\p{L}\p{N}]")] |= layout.LETTER
    traits[having(r"\p{M}")] |= layout.MARK
    traits[having(rf"[[[{UNSPACED}]&&\p{{L}}]\p{{Sm}}\p{{Sc}}\p{{So}}]")] |= layout.ALONE
    traits[layout.INVALID + 0x80 : layout.INVALID + 0x100] |= layout.ALONE
    traits[having(r"\p{Default_Ignorable_Code_Point}")] |= layout.INVISIBLE
    traits[list(seconds)] |= layout.SECOND
    return traits


def classes() -> np.ndarray:
    found = np.zeros(len(CHARACTERS), np.uint8)
    for flag, character_class in CLASSES.items():
        found[having(character_class)] |= flag
    return np.trim_zeros(found, "b")


def unaccented() -> np.ndarray:
    """By name, since a stroke or a hook, as in Polish and Danish letters, has no decomposition."""
    letters = {ucd.name(chr(point), ""): point for point in having(r"[\p{Latin}&&\p{L}]")}
    found = np.zeros(max(letters.values()) + 1, np.uint32)
    for name, point in letters.items():
        # Never a later code point, so that text cannot grow.
        found[point] = min(point, letters.get(name.split(" WITH ")[0].replace("DOTLESS ", ""), point))
    return found


def build() -> layout.Tables:
    composites = primary_composites()
    seconds = {second for _, second, _ in composites} | set(HANGUL_VOWELS_AND_TAILS)
    traits = plain_traits(seconds)
    kinds = traits & layout.KIND
    quick_change, decompositions, foldings = np.zeros((3, len(CHARACTERS)), np.uint32)
    pool: list[int] = []

    def expansion(text: str, point: int) -> int:
        if text == chr(point) or point in HANGUL_SYLLABLES:
            return 0
        pool.extend(map(ord, text))
        return (len(pool) - len(text)) << layout.LENGTH_BITS | len(text)

    def starts_afresh(text: str) -> bool:
        first = nfkd(text)[0]
        return not ucd.combining(first) and ord(first) not in seconds

    for point, character in enumerate(CHARACTERS):
        if traits[point] & layout.INVISIBLE:
            continue
        decompositions[point] = expansion(nfkd(character), point)
        foldings[point] = expansion(nfkd(fold(character)), point)
        composed = nfkc(character)
        final = nfkc(fold(composed))
        if starts_afresh(character) and starts_afresh(fold(composed)):
            traits[point] |= layout.BOUNDARY
            if len(composed) == len(final) == 1 and kinds[ord(final)] == kinds[point]:
                traits[point] |= layout.QUICK
                quick_change[point] = point ^ ord(final)
        elif nfkd(character) == final == character and point not in seconds:
            traits[point] |= layout.QUICK
    bits = layout.CODE_POINT_BITS
    compositions = np.array([(first << bits | second) << bits | whole for first, second, whole in composites], np.int64)
    trimmed = [np.trim_zeros(table, "b") for table in (quick_change, decompositions, foldings)]
    return layout.Tables(traits, *trimmed, np.array(pool, np.uint32), compositions, classes(), unaccented())


def main() -> None:
    assigned = sum(ucd.category(character) != "Cn" for character in CHARACTERS)
    if ucd.unidata_version != UNICODE_VERSION or len(having(r"\P{Cn}")) != assigned:
        sys.exit(f"Install the releases of unicodedata2 and regex that hold Unicode {UNICODE_VERSION}.")
    target = Path(__file__).parent.parent / "lib/neardup/kernels/text" / layout.FILE
    np.savez_compressed(target, version=UNICODE_VERSION, **build()._asdict())


if __name__ == "__main__":
    main()
