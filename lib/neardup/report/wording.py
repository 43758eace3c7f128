"""Counts and places, as people read them."""

import re


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith('ch') else 's'}"


def place(location: str) -> str:
    """A path as it is typed, less any password in it."""
    return re.sub(r"(?<=://)[^/@]*:(?!\d+/)[^@]*@", "", location.removeprefix("file://"))
