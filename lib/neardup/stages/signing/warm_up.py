"""What local mode runs before it forks its Python workers, so that each starts with the stages and kernels loaded."""

import numpy as np
import pyarrow as pa

import neardup.stages.decide  # noqa: F401
from neardup.methods import build_method
from neardup.methods.signing import sign_values
from neardup.settings.comparison import Comparison


def warm_up() -> None:
    texts = pa.array([b"the same few words", "Grüße, 世界".encode()])
    list(sign_values(texts, np.zeros(2, np.int64), build_method(Comparison.of())))
