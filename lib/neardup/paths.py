"""Paths as Hadoop takes them: plain strings, in which a space or a % stands for itself."""

import os
import re
import uuid

_URI = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?)?(.*)", re.DOTALL)


def split_uri(path: str) -> tuple[str, str, str]:
    """Split a path into scheme, authority and the rest. Unlike in a URL, ? and # are part of the name."""
    scheme, authority, rest = _URI.findall(path)[0]
    return scheme.lower(), authority, rest


def parent_of(qualified: str) -> str:
    scheme, authority, rest = split_uri(qualified)
    return f"{scheme}://{authority}{os.path.dirname(rest)}"


def draft_of(qualified: str) -> str:
    """Choose a hidden name beside a file, to write it under before it takes its own."""
    return f"{parent_of(qualified)}/.draft-{uuid.uuid4().hex}"


def literal(path: str) -> str:
    """Escape a path for `spark.read`, which would take brackets and stars for a glob. Writers take it as it is."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)
