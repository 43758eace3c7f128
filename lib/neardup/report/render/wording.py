"""Places, as people read them."""

import re


def place(location: str) -> str:
    """A path as it is typed, less any password in it."""
    return re.sub(r"(?<=://)[^/@]*:(?!\d+/)[^@]*@", "", location.removeprefix("file://"))
