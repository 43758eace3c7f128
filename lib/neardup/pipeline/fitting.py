"""The method for some rows: the settings, and what it must learn from the rows themselves."""

import numpy as np
from pyspark.sql import functions as F

from neardup.errors import from_executors
from neardup.io.tuning import task_slots
from neardup.io.weights import read_weights
from neardup.io.workspace import Workspace
from neardup.methods import Shape, build_method
from neardup.methods.base import Method
from neardup.methods.salted import Scheme, SignatureMethod, Signer
from neardup.methods.shingling import Shingler
from neardup.methods.weights import MOST_SHINGLES, Weights
from neardup.settings.likeness import Likeness
from neardup.sql import union_of
from neardup.stages.columns import Prepared
from neardup.stages.frequencies import ALL_ROWS, shingle_counts

Width = int | str | None


def fitted_method(workspace: Workspace, likeness: Likeness, *inputs: Prepared) -> Method:
    return method_for(likeness, inputs[0].shape, width_of(*inputs), weights_for(workspace, likeness, *inputs))


def weights_for(workspace: Workspace, likeness: Likeness, *inputs: Prepared) -> Weights | None:
    """Counts are exact and ties are broken by hash, so the weights do not depend on how the rows are laid out."""
    shape = inputs[0].shape
    if likeness.weights == "none" or shape is Shape.SIGNATURES:
        return None
    if likeness.weights != "idf":
        return read_weights(workspace.spark, likeness.weights)
    with workspace.stage("weigh"):
        values = union_of(prepared.rows.select("value") for prepared in inputs)
        counted = shingle_counts(values, Shingler.of(likeness, shape), task_slots(workspace.spark))
        commonest = counted.orderBy(F.desc("count"), "shingle").limit(MOST_SHINGLES + 1).collect()
    shingles, counts = np.array(commonest, np.int64).reshape(-1, 2).T
    rows, is_shingle = int(counts[shingles == ALL_ROWS].sum()), shingles != ALL_ROWS
    return Weights.fit(likeness, rows, shingles[is_shingle].view(np.uint64), counts[is_shingle])


@from_executors()
def width_of(*inputs: Prepared) -> Width:
    """The length of the first vector or bit string, or the first signature's header in hex. All must share it."""
    shape = inputs[0].shape
    for prepared in inputs if shape.has_width else ():
        length = F.size("value") if shape is Shape.VECTOR else F.length("value")
        if first := prepared.rows.where(length > 0).select("value", length.alias("width")).first():
            return Scheme.read(bytes(first["value"])).header().hex() if shape is Shape.SIGNATURES else first["width"]
    return None


def method_for(likeness: Likeness, shape: Shape, width: Width, weights: Weights | None = None) -> Method:
    """Where there is no value to take a width from, any will do."""
    if shape is Shape.SIGNATURES:
        scheme = Scheme.read(bytes.fromhex(str(width))) if width else Signer(likeness, Shape.TEXT, None).scheme
        return SignatureMethod(likeness, scheme)
    method = build_method(likeness, shape)
    if weights:
        return method.with_weights(weights)
    return method.for_width(int(width)) if width else method
