"""Instructions that numba does not offer. Loads and stores are little-endian and check no bounds."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint64, void
from numba.extending import intrinsic

# numba tests a signed index for wrap-around and turns uint64 + int into a float, so hot loops count in `U`.
U = np.uint64
# Callers do not pass an intrinsic's first parameter, which its declared type cannot express.
_instruction: Any = intrinsic


def _word_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first_byte = builder.gep(builder.bitcast(data, ir.IntType(8).as_pointer()), [arguments[1]])
    return builder.bitcast(first_byte, ir.IntType(64).as_pointer())


@_instruction
def load_word(_context: Any, array: Any, byte: Any) -> Any:
    """Load the eight bytes of `array` from `byte` on, at any alignment."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature, arguments), align=1)

    return uint64(array, uint64), generate


@_instruction
def store_word(_context: Any, array: Any, byte: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return void(array, uint64, uint64), generate


@_instruction
def trailing_zeros(_context: Any, word: Any) -> Any:
    """Count a word's trailing zero bits, which are 64 for zero."""
    return uint64(uint64), lambda _context, builder, _signature, arguments: builder.cttz(arguments[0], ir.IntType(1)(0))


def byte_class(members: bytes) -> Any:
    """Make an instruction that gives a bit for each of 64 bytes from a position on: whether it is one of `members`."""
    present = set(members)
    firsts = sorted(byte for byte in present if byte - 1 not in present)
    lasts = sorted(byte for byte in present if byte + 1 not in present)
    lanes = ir.VectorType(ir.IntType(8), 64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_word_pointer(context, builder, signature, arguments), lanes.as_pointer())
        block = builder.load(pointer, align=1)
        in_ranges = [
            builder.icmp_unsigned("<=", builder.sub(block, lanes([first] * 64)), lanes([last - first] * 64))
            for first, last in zip(firsts, lasts)
        ]
        return builder.bitcast(reduce(builder.or_, in_ranges), ir.IntType(64))

    return _instruction(lambda _context, array, byte: (uint64(array, uint64), generate))


def padded(values: np.ndarray) -> np.ndarray:
    """Copy bytes, and end them with 64 to 127 zeros, so that whole words can be read past the last."""
    copy = np.empty((len(values) + 127) // 64 * 64, np.uint8)
    copy[: len(values)] = values
    copy[len(values) :] = 0
    return copy
