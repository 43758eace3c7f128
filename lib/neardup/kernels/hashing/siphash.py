"""SipHash-2-4 (Aumasson and Bernstein, 2012), a keyed hash, for messages of one or two little-endian words."""

import numpy as np

from neardup.kernels.core.jit import inlined, kernel
from neardup.kernels.core.memory import U

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
_INITIAL = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(U)


@inlined
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << U(bits) | word >> U(64 - bits)


@inlined
def _round(state: State) -> State:
    v0, v1, v2, v3 = state
    v0, v2 = v0 + v1, v2 + v3
    v1, v3 = _rotate(v1, 13) ^ v0, _rotate(v3, 16) ^ v2
    v0, v2 = _rotate(v0, 32) + v3, v2 + v1
    return v0, _rotate(v1, 17) ^ v2, _rotate(v2, 32), _rotate(v3, 21) ^ v0


@inlined
def _start(key: np.ndarray) -> State:
    return key[0] ^ _INITIAL[0], key[1] ^ _INITIAL[1], key[0] ^ _INITIAL[2], key[1] ^ _INITIAL[3]


@inlined
def _absorb(state: State, word: np.uint64) -> State:
    v0, v1, v2, v3 = _round(_round((state[0], state[1], state[2], state[3] ^ word)))
    return v0 ^ word, v1, v2, v3


@inlined
def _finish(state: State, message_bytes: int) -> np.uint64:
    v0, v1, v2, v3 = _absorb(state, U(message_bytes) << U(56))
    v0, v1, v2, v3 = _round(_round(_round(_round((v0, v1, v2 ^ U(0xFF), v3)))))
    return v0 ^ v1 ^ v2 ^ v3


@kernel
def hash_words(key: np.ndarray, words: np.ndarray) -> None:
    """Replace each word with its hash."""
    start = _start(key)
    for position in range(len(words)):
        words[position] = _finish(_absorb(start, words[position]), 8)


@kernel
def hash_slots(key: np.ndarray, scope: np.ndarray, slots: np.ndarray) -> None:
    """Replace each 32-bit slot with the low half of the hash of its row's scope, its value and its position."""
    for row in range(len(slots)):
        scoped = _absorb(_start(key), scope[row])
        for slot in range(slots.shape[1]):
            slots[row, slot] = _finish(_absorb(scoped, U(slot) << U(32) | U(slots[row, slot])), 16)
