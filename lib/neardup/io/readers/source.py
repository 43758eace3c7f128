"""An input of files, and what the job wants from it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os.path import splitext
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from neardup.engine.settings import LISTED_IN_A_JOB, set_if_unset
from neardup.io.formats.base import ReadOptions
from neardup.io.readers.listing import Listing
from neardup.paths import literal
from neardup.sql.parsing import names_in

MANY_FILES = 32


@dataclass(frozen=True)
class Source:
    spark: SparkSession
    listing: Listing
    options: ReadOptions
    job: Any  # its `Reading` options, and any others that it has
    id_column: str
    is_lean: bool  # whether the columns that the job does not name may be missing from the rows

    def setting(self, *options: str) -> list[str]:
        """List the values of those of these options that the job has."""
        values = (getattr(self.job, option, None) or () for option in options)
        return [item for value in values for item in ([value] if isinstance(value, str) else value)]

    @property
    def sql(self) -> str:
        return "\n".join(self.setting("keep", "where", "select"))

    @property
    def asks_for_file_names(self) -> bool:
        return bool(re.search(r"\b(_metadata|input_file_name)\b", self.sql, re.IGNORECASE))

    @property
    def sought_names(self) -> set[str]:
        """The names, in lower case, that the job's id, compared columns and --select expect in a header."""
        sought, computed = set[str](), set[str]()
        for select in self.setting("select"):
            names = names_in(select)
            sought |= set(names[:-1]) - computed
            computed |= set(names[-1:])
        return sought | ({name.lower() for name in [self.id_column, *(self.setting("column") or ["text"])]} - computed)

    def needs_id(self, columns: Iterable[str]) -> bool:
        aliases = [select.replace("`", " ").rsplit(None, 1)[-1] for select in self.setting("select") if select]
        return self.job.generate_ids or (self.id_column == "id" and "id" not in map(str.lower, [*columns, *aliases]))

    def needs_positions(self, columns: Iterable[str]) -> bool:
        is_copied = self.setting("kept_format") == ["same"] or self.listing.format in ("parquet", "arrow", "text")
        is_copied |= self.listing.format == "json" and getattr(self.job, "writes_kept", False)
        return is_copied or self.needs_id(columns) or self.asks_for_file_names or bool(self.listing.partitions)

    def load(self, paths: Sequence[str], format: str, schema: StructType | None = None, **options: str) -> DataFrame:
        """Read exactly these files with Spark, without partition columns, since it would turn zip=007 into 7."""
        if len(self.listing.files) > MANY_FILES:
            # At Spark's 4 MB a file, small files make a task of every 32.
            set_if_unset(self.spark, "spark.sql.files.openCostInBytes", str(256 << 10))
            if self.listing.is_local:
                set_if_unset(self.spark, LISTED_IN_A_JOB, str(2**31 - 1))
        # Each path costs a call to the JVM and one to the file system, so name the roots where that means the same.
        extension = splitext(paths[0])[1]
        for ending in ("", extension) if re.fullmatch(r"\.\w+", extension) else ("",):
            if {path for path in self.listing.seen_by_spark if path.endswith(ending)} == set(paths):
                paths, options = self.listing.roots, options | {"pathGlobFilter": f"*{ending}"}
                break
        reader = self.spark.read.schema(schema) if schema is not None else self.spark.read
        reader = reader.options(**self.options).options(**options, recursiveFileLookup="true")
        return reader.format(format).load([literal(path) for path in paths])
