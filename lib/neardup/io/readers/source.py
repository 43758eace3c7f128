"""What each format's reader is given."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from neardup.errors import InputError
from neardup.io.filesystem import literal
from neardup.io.readers.listing import Listing
from neardup.io.tuning import set_if_unset
from neardup.names import quoted
from neardup.settings.rows import Reading

# Spark's own reader applies these, whatever the format.
FILE_OPTIONS = ("modifiedafter", "modifiedbefore", "ignorecorruptfiles", "ignoremissingfiles", "recursivefilelookup")
MANY_FILES = 32
_SYNONYMS = {"delimiter": "sep", "charset": "encoding"}


class ReadOptions(dict[str, str]):
    """The --read-option pairs. Keys are in lower case, since Spark ignores their case."""

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        value = self.get(name.lower(), choices[0]).lower()
        if value not in map(str.lower, choices):
            raise InputError(f"--read-option {name} is {self[name.lower()]!r}: give {' or '.join(choices)}.")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, str(default).lower(), str(not default).lower()) == "true"

    def drops_malformed(self) -> bool:
        return self.choice("mode", "FAILFAST", "DROPMALFORMED") == "dropmalformed"

    def allow_only(self, *names: str) -> None:
        for name in sorted(self.keys() - {*map(str.lower, names), *FILE_OPTIONS}):
            raise InputError(f"--read-option {name} does not apply to this format. It takes {', '.join(names)}.")


def parse_options(pairs: Sequence[str]) -> ReadOptions:
    options = ReadOptions()
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InputError(f"--read-option is {pair!r}: give KEY=VALUE, such as sep=; or encoding=latin1.")
        key = key.strip().lower()
        options[_SYNONYMS.get(key, key)] = value
    return options


@dataclass(frozen=True)
class Source:
    spark: SparkSession
    listing: Listing
    options: ReadOptions
    job: Reading
    id_column: str

    def needs_id(self, columns: Iterable[str]) -> bool:
        return self.id_column == "id" and "id" not in map(str.lower, columns)

    def compared_columns(self) -> tuple[str, ...]:
        return (*getattr(self.job, "column", ("text",)), *getattr(self.job, "reference_column", ()))

    def sql(self) -> str:
        """The job's own SQL over the input's columns."""
        return " ".join(getattr(self.job, option, None) or "" for option in ("keep", "where"))

    def load(self, listing: Listing, format: str, schema: StructType | None = None, **options: str) -> DataFrame:
        """Exactly the listed files. Partition columns come later, because Spark would turn a folder zip=007 into 7."""
        paths = listing.roots if listing.complete else [file.path for file in listing.files]
        if len(listing.files) > MANY_FILES:
            # At Spark's 4 MB a file, small files make a task of every 32.
            set_if_unset(self.spark, "spark.sql.files.openCostInBytes", str(256 << 10))
            if listing.is_local:  # Else Spark lists them in a job, with one task for each path.
                set_if_unset(self.spark, "spark.sql.sources.parallelPartitionDiscovery.threshold", str(2**31 - 1))
        reader = self.spark.read.schema(schema) if schema else self.spark.read
        given = {key.lower(): value for key, value in options.items()}
        reader = reader.options(**{**self.options, **given, "recursivefilelookup": "true"})
        return reader.format(format).load([literal(path) for path in paths])

    @contextmanager
    def overriding(self, settings: dict[str, int]) -> Iterator[None]:
        before = {setting: self.spark.conf.get(setting, None) for setting in settings}
        try:
            for setting, value in settings.items():
                self.spark.conf.set(setting, str(value))
            yield
        finally:
            for setting, earlier in before.items():
                self.spark.conf.unset(setting) if earlier is None else self.spark.conf.set(setting, earlier)


def named(name: str) -> Column:
    return F.col(quoted(name))
