"""Builds the method for some rows: from the settings, and from what only the rows can tell."""

import numpy as np
from pyspark.sql import functions as F

from neardup.engine.capabilities import task_slots
from neardup.errors import from_executors
from neardup.io.weights import read_weights
from neardup.io.workspace import Workspace
from neardup.methods import build_method
from neardup.methods.base import Method
from neardup.methods.salted import Scheme, SignatureMethod, Signer
from neardup.methods.text.shingling import Shingler
from neardup.methods.text.weights import MOST_SHINGLES, Weights
from neardup.rows.prepare import Prepared
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.sql.columns import union_of
from neardup.stages.signing.frequencies import ALL_ROWS, shingle_counts

Width = int | str | None


def fitted_method(workspace: Workspace, comparison: Comparison, *inputs: Prepared) -> Method:
    """Build the method, with the weights and the width of values that these rows call for."""
    return method_for(comparison, inputs[0].shape, width_of(*inputs), weights_for(workspace, comparison, *inputs))


def weights_for(workspace: Workspace, comparison: Comparison, *inputs: Prepared) -> Weights | None:
    """Read or fit the weights, if any. Counts are exact and ties go by hash, so the layout of rows plays no part."""
    shape = inputs[0].shape
    if comparison.weights == "none" or shape is Shape.SIGNATURES:
        return None
    if comparison.weights != "idf":
        return read_weights(workspace.spark, comparison.weights)
    with workspace.stage("weigh"):
        values = union_of(prepared.rows.select("value") for prepared in inputs)
        counted = shingle_counts(values, Shingler.of(comparison, shape), task_slots(workspace.spark))
        commonest = counted.orderBy(F.desc("count"), "shingle").limit(MOST_SHINGLES + 1).collect()
    shingles, counts = np.array(commonest, np.int64).reshape(-1, 2).T
    rows, is_shingle = int(counts[shingles == ALL_ROWS].sum()), shingles != ALL_ROWS
    return Weights.fit(comparison, rows, shingles[is_shingle].view(np.uint64), counts[is_shingle])


@from_executors()
def width_of(*inputs: Prepared) -> Width:
    """Read the length of the first vector or bit string, or the first signature's header in hex. All must share it."""
    shape = inputs[0].shape
    for prepared in inputs if shape.has_width else ():
        length = F.size("value") if shape is Shape.VECTOR else F.length("value")
        if first := prepared.rows.where(length > 0).select("value", length.alias("width")).first():
            return Scheme.read(bytes(first["value"])).header().hex() if shape is Shape.SIGNATURES else first["width"]
    return None


def method_for(comparison: Comparison, shape: Shape, width: Width, weights: Weights | None = None) -> Method:
    """Build the method for values of this shape and width. Where no value gave a width, any will do."""
    if shape is Shape.SIGNATURES:
        scheme = Scheme.read(bytes.fromhex(str(width))) if width else Signer(comparison, Shape.TEXT, None).scheme
        return SignatureMethod(comparison, scheme)
    return build_method(comparison, shape, int(width or 0), weights)
