"""Comparing two values, exactly or by their signatures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from neardup.index.values import common_shape, settings_of, to_array, utf8
from neardup.kernels.search.measures import (
    JACCARD,
    LEAST_JACCARD,
    LEAST_WEIGHTED_JACCARD,
    WEIGHTED_JACCARD,
    measure_pairs,
)
from neardup.methods.salted import SLOTS, Scheme, Signer
from neardup.methods.text.shingling import Shingler
from neardup.settings.methods import Shape


def jaccard(a: Any, b: Any, **options: Any) -> float:
    """Measure the exact similarity of two texts, chats, tag lists or records. A value without tokens gives 0.

    >>> jaccard("red kite flying", "Red kite, landing", ngram=1)
    0.5
    """
    settings, weights = settings_of(options)
    shape = common_shape([a, b], settings) or Shape.TEXT
    shingler = replace(Shingler.of(settings, shape), weights=weights)
    words, scope = shingler.features(to_array([a, b], shape, settings))
    if not words.sizes.all() or scope[0] != scope[1]:
        return 0.0
    plain, weighted = (LEAST_JACCARD, LEAST_WEIGHTED_JACCARD) if shape is Shape.PARTS else (JACCARD, WEIGHTED_JACCARD)
    return float(measure_pairs(weighted if weights else plain, words, np.array([0]), np.array([1]))[0])


def signature(text: Any, salt: str | bytes | None = None, **options: Any) -> bytes:
    """Sign a text, chat, tags or record as `neardup sign` does. Without a salt, anyone can test guesses at it.

    An iterator, such as an open file, is read as the pieces of one text.
    """
    settings, weights = settings_of(options)
    secret = None if salt is None else utf8(salt)
    if isinstance(text, Iterator):
        return Signer(settings, Shape.TEXT, secret, weights).sign_pieces(map(utf8, text))
    shape = common_shape([text], settings) or Shape.TEXT
    return Signer(settings, shape, secret, weights).sign(to_array([text], shape, settings))[0].as_py()


def estimate_jaccard(x: bytes, y: bytes) -> float:
    """Estimate the similarity of two values from their signatures, with a standard error of 0.031 at most.

    >>> estimate_jaccard(signature("Red kite", salt="our secret"), signature("red kite!", salt="our secret"))
    1.0
    """
    Scheme.read(x).require_same(Scheme.read(y))
    if min(len(x), len(y)) < 4 * SLOTS:
        return 0.0
    return float(np.mean(np.frombuffer(x, "<u4")[-SLOTS:] == np.frombuffer(y, "<u4")[-SLOTS:]))
