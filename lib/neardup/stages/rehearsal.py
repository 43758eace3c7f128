"""A tiny default job without Spark. A process that has run it forks workers whose kernels are loaded already."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from neardup.methods import build_method
from neardup.settings.likeness import Likeness
from neardup.stages.features import sign_values


def rehearse() -> Iterator[None]:
    """Pauses after each stage, so that the caller can stop once real work has come."""
    texts = pa.array([b"the same few words", "Grüße, 世界".encode()])
    list(sign_values(texts, np.zeros(2, np.int64), build_method(Likeness.of())))
    yield
