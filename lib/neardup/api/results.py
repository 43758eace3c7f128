"""What every function returns, and the scratch folder that it rests on."""

import atexit
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql import SparkSession

from neardup.api.viewing import Viewable
from neardup.errors import explaining_full_disk
from neardup.io.progress import notebook_progress
from neardup.io.workspace import Workspace
from neardup.rows.expressions import explaining_failed_sql
from neardup.settings.running import Resources
from neardup.settings.sign import SignOptions
from neardup.settings.trim import TrimOptions
from neardup.version import __version__

if TYPE_CHECKING:
    from neardup.methods.text.weights import Weights

SomeResult = TypeVar("SomeResult", bound="Result")


@dataclass
class Result(Viewable):
    """What a function returns. Its DataFrames read scratch files, which last until `close` or Python's exit."""

    summary: dict[str, Any]
    _workspace: Workspace = field(repr=False)
    weights: "Weights | None" = field(kw_only=True, repr=False, default=None)
    _options: Any = field(init=False, repr=False, default=None)
    _inputs: tuple[object, ...] = field(init=False, repr=False, default=())

    def close(self) -> None:
        self._workspace.delete()
        atexit.unregister(self._workspace.discard)  # by then its file system may be out of reach, and slow to say so

    def __enter__(self: SomeResult) -> SomeResult:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


def in_scratch(
    spark: SparkSession,
    options: Resources | SignOptions | TrimOptions,
    run: Callable[[Workspace], SomeResult],
    inputs: Sequence[object] = (),
) -> SomeResult:
    """Call `run` with a new workspace, and complete its result. `inputs` are what a report of that reads again."""
    # A path without a scheme is on Spark's default file system: HDFS or DBFS on a cluster.
    folder = f"{options.scratch or tempfile.gettempdir()}/neardup-{uuid.uuid4().hex}"
    workspace = Workspace(spark, folder, notebook_progress(getattr(options, "quiet", False)))
    try:
        with explaining_full_disk(), explaining_failed_sql(options):
            result = run(workspace)
    except BaseException:
        workspace.discard()
        raise
    atexit.register(workspace.discard)
    result._options, result._inputs = options, tuple(inputs)
    result.summary |= {"version": __version__, **options.summary(), "seconds": workspace.seconds}
    return result
