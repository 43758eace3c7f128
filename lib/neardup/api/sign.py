"""`neardup.sign`."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from neardup.api.results import Result, in_scratch
from neardup.engine.sizing import Size
from neardup.errors import InputError
from neardup.io.workspace import Workspace
from neardup.methods.salted import Signer
from neardup.pipeline.fitting import weights_for
from neardup.pipeline.guards import guard_input
from neardup.rows.counts import require_no_null_ids, require_unique_ids
from neardup.rows.expressions import explaining_failed_sql, require_spark_frame
from neardup.rows.prepare import prepare
from neardup.settings.methods import Shape
from neardup.settings.sign import SignOptions
from neardup.sql.parsing import SqlError
from neardup.stages.signing.salted import salted_signatures


@dataclass
class SignResult(Result):
    signatures: DataFrame


def sign(rows: DataFrame, salt: str | bytes, **options: Any) -> SignResult:
    """Compute ids and keyed signatures, which `dedup` and `match` take in place of text."""
    require_spark_frame(rows)
    settings, secret = SignOptions.of(**options), salt.encode() if isinstance(salt, str) else bytes(salt)
    return in_scratch(rows.sparkSession, settings, lambda workspace: run_sign(workspace, rows, secret, settings))


def run_sign(workspace: Workspace, rows: DataFrame, secret: bytes, options: SignOptions) -> SignResult:
    try:
        with explaining_failed_sql(options):
            return _signed(workspace, rows, secret, options)
    except SqlError:
        raise InputError(
            "--where or --select is not valid here, or fails on a row's value. `sign` repeats neither, since they may "
            "name people: `plan` with the same options shows the cause."
        ) from None


def _signed(workspace: Workspace, rows: DataFrame, secret: bytes, options: SignOptions) -> SignResult:
    prepared = prepare(rows, options, options)
    if prepared.shape is Shape.SIGNATURES:
        raise InputError("the input already holds signatures. Give `sign` the text.")
    signer = Signer(options, prepared.shape, secret, weights_for(workspace, options, prepared))
    is_empty = F.length("signature") == len(signer.scheme.header())
    with workspace.stage("sign"):
        saved = workspace.save(
            "signatures",
            salted_signatures(prepared.rows, signer),
            null_ids=F.count_if(F.col("id").isNull()),
            empty_rows=F.count_if(is_empty),
        )
    signatures, empty_rows = saved.frame, saved.metrics["empty_rows"]
    require_no_null_ids(saved.metrics["null_ids"], prepared)
    guard_input(options, saved.rows, empty_rows, lambda: signatures.where(is_empty))
    with workspace.stage("check ids", Size(rows=saved.rows)):
        require_unique_ids(signatures, prepared)
    return SignResult({"rows": saved.rows, "empty_rows": empty_rows}, workspace, signatures)
