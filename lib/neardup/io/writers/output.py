"""The OUTPUT folder. A result is staged in full inside it, then moved into place, `summary.json` last.

Where moving is copying, and there is no earlier result to spare, the tables are written in place.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.fs.base import FileSystem
from neardup.io.parquet import write_parquet
from neardup.io.writers.claim import Claim
from neardup.io.writers.report_files import PAGE, SHEET, has_edited_sheet
from neardup.paths import split_uri
from neardup.wording import counted

SUMMARY = "summary.json"
WORK = "_neardup"
TOOL = "neardup"
OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "wasb", "wasbs")


def require_apart(folder: str, role: str, sources: Sequence[str]) -> None:
    """Refuse a folder that is, contains or lies inside an input. All paths are qualified."""
    for source in sources:
        if f"{folder}/".startswith(f"{source}/") or source.startswith(f"{folder}/"):
            relation = "is" if folder == source else "lies inside" if len(folder) > len(source) else "contains"
            raise InputError(f"{role} {folder} {relation} the input {source}. Name a separate folder.")


def read_summary(files: FileSystem, folder: str) -> dict[str, Any] | None:
    """Read the summary of the result in a folder, if it holds one of ours."""
    if files.exists(f"{folder}/{SUMMARY}"):
        with suppress(ValueError, AttributeError):
            summary = json.loads(files.read_bytes(f"{folder}/{SUMMARY}"))
            return summary if summary.get("tool") == TOOL else None
    return None


class Output:
    def __init__(self, spark: SparkSession, path: str, sources: Sequence[str], tables: Sequence[str]) -> None:
        """Check the folder without changing it. `tables` are the folders that this run will publish."""
        self.spark = spark
        self.files = filesystem_for(spark, path)
        self.folder = self.files.qualify(path)
        self.work = f"{self.folder}/{WORK}"
        self.tables = list(tables)
        self._claim = Claim(self.files, f"{self.work}/owner")
        self._sources = sources
        require_apart(self.folder, "OUTPUT", sources)
        self._existed = self.files.exists(self.folder)
        if self._existed and not self.files.is_folder(self.folder):
            raise InputError(f"OUTPUT {self.folder} is a file. Name a new folder.")
        self._read_folder()

    def _read_folder(self) -> None:
        self.earlier = read_summary(self.files, self.folder)
        self._is_in_place = split_uri(self.folder)[0] in OBJECT_STORES and not self.earlier
        present = set(self.files.children(self.folder))
        # A publication that was cut short left a list of what in this folder is ours.
        self._interrupted = self.files.exists(f"{self.work}/ours.json")
        self._ours = set(json.loads(self.files.read_bytes(f"{self.work}/ours.json")) if self._interrupted else [])
        if self.earlier:
            self._ours |= {*self.earlier["tables"], PAGE, SHEET, SUMMARY}
        foreign = present - self._ours - {WORK}
        if foreign and (not self._ours or foreign & {*self.tables, SUMMARY}):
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
        """Keep other runs out of the folder. After a crash, what was finished in it stays for the rerun."""
        self._require_free(overwrite)
        self.files.make_private_folder(self.work)
        try:
            with self._claim.renewed():
                if not self._claim.take():
                    raise self._in_use_error()
                self._read_folder()  # another run may have come and gone
                self._require_free(overwrite)
                self.files.delete(f"{self.work}/staged")
                if self._is_in_place:
                    self._clear()
                yield
        except InputError:
            if self.is_ours():  # A rerun would need other input or settings, so nothing here could be reused.
                self._abandon()
            raise
        if self.is_ours():
            self.clean_up()

    def is_ours(self) -> bool:
        return self._claim.is_held()

    def _require_free(self, overwrite: bool) -> None:
        if self.earlier and not overwrite:
            raise InputError(f"OUTPUT {self.folder} already holds a result. Add --overwrite, or name another folder.")

    def _in_use_error(self) -> InputError:
        return InputError(f"another run is writing to {self.folder}. Wait for it, or give each run its own OUTPUT.")

    def _abandon(self) -> None:
        if not read_summary(self.files, self.folder):
            for name in self._ours:
                self.files.delete(f"{self.folder}/{name}")
        self.clean_up()
        if not self._existed and not self.files.children(self.folder):
            self.files.delete(self.folder)

    def stage(self, table: str, frame: DataFrame, expected: int | None, partition_by: Sequence[str] = ()) -> int:
        """Write a table as Parquet, to be published later, and return the number of its rows."""
        # Ids hardly repeat, and trying to build dictionaries of them is most of the cost of writing.
        options = {} if table == "kept" else {"parquet.enable.dictionary": "false"}
        written = write_parquet(frame, self.folder_for(table), options, {}, partition_by).rows
        if expected is not None and written != expected:
            raise InputError(
                f"{table}/ came to {counted(written, 'row')} in place of {expected:,}, so nothing was published. "
                "Run on input that nothing is writing to."
            )
        return written

    def stage_file(self, name: str, content: bytes) -> None:
        """Write a file, to be published with the tables."""
        if name not in self._ours and self.files.exists(f"{self.folder}/{name}"):
            raise InputError(f"OUTPUT {self.folder} holds a {name} that is not neardup's. Move it away.")
        self.tables.append(name)
        if self._is_in_place:
            self._note_ours()
        self.files.write_bytes(self.folder_for(name), content)

    def folder_for(self, table: str) -> str:
        """Return where to write one of `tables`, or fail if another run has taken the folder."""
        if not self.is_ours():
            raise self._in_use_error()
        return f"{self.folder}/{table}" if self._is_in_place else f"{self.work}/staged/{self._claim.run}/{table}"

    def publish(self, summary: dict[str, Any]) -> dict[str, Any]:
        if not self.is_ours():
            raise self._in_use_error()
        summary = {"tool": TOOL, **summary, "tables": self.tables}
        if not self._is_in_place:
            self._clear()
            for table in self.tables:
                self.files.move(self.folder_for(table), f"{self.folder}/{table}")
        self.files.write_bytes(f"{self.folder}/{SUMMARY}", (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def _note_ours(self) -> None:
        self._ours |= {*self.tables, SUMMARY}
        self.files.write_bytes(f"{self.work}/ours.json", json.dumps(sorted(self._ours)).encode())

    def _clear(self) -> None:
        """Remove all that is ours in the folder, the summary first."""
        if has_edited_sheet(self.files, self.folder):
            self._ours.discard(SHEET)
        self._note_ours()
        for name in (SUMMARY, *sorted(self._ours - {SUMMARY})):
            self.files.delete(f"{self.folder}/{name}")

    def clean_up(self) -> None:
        self.files.delete(self.work)
