"""Gathering a stream of small items into chunks that are worth a kernel call, a block or a file."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def chunked(items: Iterable[Item], size_of: Callable[[Item], float], size: float) -> Iterator[list[Item]]:
    """Yield lists of consecutive items. Each but the last has just reached `size`."""
    held: list[Item] = []
    total = 0.0
    for item in items:
        held.append(item)
        if (total := total + size_of(item)) >= size:
            yield held
            held, total = [], 0
    if held:
        yield held
