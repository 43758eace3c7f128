"""The method for some rows: the settings, and what it must learn from the rows themselves."""

from pyspark.sql import functions as F

from neardup.io.workspace import Workspace
from neardup.methods import Shape, build_method
from neardup.methods.base import Method
from neardup.methods.salted import Scheme, SignatureMethod, Signer
from neardup.settings.likeness import Likeness
from neardup.stages.columns import Prepared

Width = int | str | None


def fitted_method(workspace: Workspace, likeness: Likeness, *inputs: Prepared) -> Method:
    return method_for(likeness, inputs[0].shape, width_of(*inputs))


def width_of(*inputs: Prepared) -> Width:
    """The length of the first vector or bit string, or the first signature's header in hex. All must share it."""
    shape = inputs[0].shape
    for prepared in inputs if shape.has_width else ():
        length = F.size("value") if shape is Shape.VECTOR else F.length("value")
        if first := prepared.rows.where(length > 0).select("value", length.alias("width")).first():
            return Scheme.read(bytes(first["value"])).header().hex() if shape is Shape.SIGNATURES else first["width"]
    return None


def method_for(likeness: Likeness, shape: Shape, width: Width) -> Method:
    """Where there is no value to take a width from, any will do."""
    if shape is Shape.SIGNATURES:
        scheme = Scheme.read(bytes.fromhex(str(width))) if width else Signer(likeness, Shape.TEXT, None).scheme
        return SignatureMethod(likeness, scheme)
    method = build_method(likeness, shape)
    return method.for_width(int(width)) if width else method
