"""What a summary says of its run's input, so that a later run can open it again and tell whether it has changed."""

import hashlib
import json
from collections.abc import Sequence

from pyspark.sql import SparkSession

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.io.weights import read_weights
from neardup.io.writers.output import read_summary
from neardup.names import TABLE_PREFIX
from neardup.settings.base import Options
from neardup.sql.volatility import why_unrepeatable
from neardup.version import __version__


def fingerprint_of(
    spark: SparkSession, command: str, options: Options, states: Sequence[str | None], columns: Sequence[str] = ()
) -> str | None:
    """Hash all that decides a run's result, or give None if a rerun may differ. Secrets are left out of it."""
    settings = options.recorded()
    if None in states or why_unrepeatable(spark, options, columns):
        return None
    known = [__version__, spark.version, spark.conf.get("spark.sql.session.timeZone"), command, settings, states]
    if settings.get("weights", "none") not in (None, "none", "idf"):
        try:
            known.append(read_weights(spark, settings["weights"]).digest.hex())
        except InputError:  # They may have gone since the run that a report asks about.
            return None
    return hashlib.sha256(json.dumps(known).encode()).hexdigest()[:32]


def located(spark: SparkSession, location: str) -> str:
    """Spell an input so that `report` can open it from any folder. An OUTPUT of `sign` stands for its signatures."""
    if location.startswith(TABLE_PREFIX):
        return location
    files = filesystem_for(spark, location)
    path = files.qualify(location)
    if not files.is_folder(path):  # A link to a file keeps its own name, which tells the format.
        folder, slash, name = location.rpartition("/")
        return f"{files.qualify(folder + slash or '.')}/{name}" if files.exists(path) else path
    result = read_summary(files, path)
    return f"{path}/signatures" if result and result["command"] == "sign" else path
