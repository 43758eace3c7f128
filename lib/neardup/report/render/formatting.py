"""Numbers, paths, ids and terminal tables, as people read them."""

import re

from rich import box
from rich.console import Console
from rich.table import Table


def plain_console() -> Console:
    """Make a console that reads no markup into what it prints, since that can be a user's text."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    return console


def table(*headings: str) -> Table:
    """Make a table whose columns are aligned right, unless the heading starts with <."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        made.add_column(heading.removeprefix("<"), justify="left" if heading.startswith("<") else "right")
    return made


def percent(share: float, digits: int = 1) -> str:
    """Format a share, without ever rounding it to all or to none."""
    least = 10.0**-digits
    if 0 < 100 * share < least:
        return f"<{least:.{digits}f}%"
    return f">{100 - least:.{digits}f}%" if 100 - least < 100 * share < 100 else f"{share:.{digits}%}"


def size_in_bytes(size: float) -> str:
    unit = min((len(str(int(size))) - 1) // 3, 5)
    return f"{size / 1000**unit:,.{1 if unit else 0}f} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[unit]}"


def shown_path(location: str) -> str:
    """Format a path as it is typed, less any password in it."""
    return re.sub(r"(?<=://)[^/@]*:(?!\d+/)[^@]*@", "", location.removeprefix("file://"))


def id_string(row_id: object) -> str:
    return row_id.hex() if isinstance(row_id, (bytes, bytearray)) else str(row_id)
