"""Bit mixing and counting."""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from neardup.kernels.core.jit import inlined


@inlined
def mix(word: np.uint64) -> np.uint64:
    """Scramble a word with the SplitMix64 finaliser: a bijection in which every input bit reaches every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    """Count the set bits, in one instruction."""
    return int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])
