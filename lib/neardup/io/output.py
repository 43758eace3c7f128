"""The OUTPUT folder. A result is staged in full inside it, then moved into place, `summary.json` last."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from neardup.errors import InputError
from neardup.io.filesystem import FileSystem, filesystem_for
from neardup.io.workspace import write_parquet

SUMMARY = "summary.json"
REPORT_FILES = ("report.html", "review.csv")
WORK = "_neardup"
TOOL = "neardup"


def require_apart(folder: str, role: str, sources: Sequence[str]) -> None:
    """All paths are qualified."""
    for source in sources:
        if f"{folder}/".startswith(f"{source}/") or source.startswith(f"{folder}/"):
            relation = "is" if folder == source else "lies inside" if len(folder) > len(source) else "contains"
            raise InputError(f"{role} {folder} {relation} the input {source}. Name a separate folder.")


def read_summary(files: FileSystem, folder: str) -> dict[str, Any] | None:
    """The summary of the result in a folder, if it holds one of ours."""
    if files.exists(f"{folder}/{SUMMARY}"):
        with suppress(ValueError, AttributeError):
            summary = json.loads(files.read_bytes(f"{folder}/{SUMMARY}"))
            return summary if summary.get("tool") == TOOL else None
    return None


class Output:
    def __init__(self, spark: SparkSession, path: str, sources: Sequence[str], tables: Sequence[str]) -> None:
        """Touches nothing. `tables` are the folders that this run will publish."""
        self.spark = spark
        self.files = filesystem_for(spark, path)
        self.folder = self.files.qualify(path)
        self.work = f"{self.folder}/{WORK}"
        self.tables = list(tables)
        self._run = uuid.uuid4().hex[:12]
        self._sources = sources
        require_apart(self.folder, "OUTPUT", sources)
        self._existed = self.files.exists(self.folder)
        if self._existed and not self.files.is_folder(self.folder):
            raise InputError(f"OUTPUT {self.folder} is a file. Name a new folder.")
        self.earlier = read_summary(self.files, self.folder)
        present = set(self.files.children(self.folder))
        # A publication that was cut short left a list of what in this folder is ours.
        self._interrupted = self.files.exists(f"{self.work}/ours.json")
        self._ours = set(json.loads(self.files.read_bytes(f"{self.work}/ours.json")) if self._interrupted else [])
        if self.earlier:
            self._ours |= {*self.earlier["tables"], *REPORT_FILES, SUMMARY}
        foreign = present - self._ours - {WORK}
        if foreign and (not self._ours or foreign & {*tables, SUMMARY}):
            raise InputError(
                f"OUTPUT {self.folder} holds files that are not a neardup result ({', '.join(sorted(foreign)[:3])}), "
                "and not even --overwrite replaces those. Name a new or empty folder."
            )

    def lacks_only_clean_up(self, fingerprint: str | None) -> bool:
        """Whether this very run was killed after it had written its summary."""
        return bool(fingerprint and self._interrupted and self.earlier and self.earlier["fingerprint"] == fingerprint)

    def scratch_folder(self, scratch: str | None) -> str:
        if scratch is None:
            return f"{self.work}/scratch"
        name = hashlib.sha256(self.folder.encode()).hexdigest()[:12]
        folder = filesystem_for(self.spark, scratch).qualify(f"{scratch}/neardup-{name}")
        require_apart(folder, "--scratch", self._sources)
        return folder

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """The latest run to claim a folder is the only one that may publish in it."""
        if self.earlier and not overwrite:
            raise InputError(f"OUTPUT {self.folder} already holds a result. Add --overwrite, or name another folder.")
        self.files.make_folder(self.work)
        self.files.write_bytes(f"{self.work}/owner", self._run.encode())
        self.files.delete(f"{self.work}/staged")
        try:
            yield
        except InputError:
            # A rerun would need other input or settings, so nothing here could be reused.
            if not self._interrupted and self._is_owner():
                self.files.delete(self.work if self._existed else self.folder)
            raise

    def _is_owner(self) -> bool:
        owner = f"{self.work}/owner"
        return self.files.exists(owner) and self.files.read_bytes(owner) == self._run.encode()

    def stage(self, table: str, frame: DataFrame, expected: int | None, partition_by: Sequence[str] = ()) -> int:
        """Returns the number of rows written."""
        # Ids hardly repeat, and trying to build dictionaries of them is most of the cost of writing.
        options = {} if table == "kept" else {"parquet.enable.dictionary": "false"}
        written = write_parquet(frame, self._staged(table), options, {}, partition_by)["lines"]
        if expected is not None and written != expected:
            raise InputError(
                f"{table}/ came to {written:,} rows where {expected:,} were expected, so nothing was published. "
                "Run on input that nothing is writing to."
            )
        return written

    def _staged(self, table: str) -> str:
        return f"{self.work}/staged/{self._run}/{table}"

    def publish(self, summary: dict[str, Any]) -> dict[str, Any]:
        if not self._is_owner():
            raise InputError(f"another run has started to write to {self.folder}. Give each run its own OUTPUT.")
        summary = {"tool": TOOL, **summary, "tables": self.tables}
        self._ours |= {*self.tables, SUMMARY}
        self.files.write_bytes(f"{self.work}/ours.json", json.dumps(sorted(self._ours)).encode())
        self._interrupted = True
        for name in (SUMMARY, *sorted(self._ours - {SUMMARY})):
            self.files.delete(f"{self.folder}/{name}")
        for table in self.tables:
            self.files.move(self._staged(table), f"{self.folder}/{table}")
        self.files.write_bytes(f"{self.folder}/{SUMMARY}", (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def clean_up(self) -> None:
        self.files.delete(self.work)
