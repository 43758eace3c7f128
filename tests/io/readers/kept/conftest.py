import uuid

import pytest

from neardup.commands.kept import kept_tables, stage_kept
from neardup.engine.sizing import Counted
from neardup.inference import inferred
from neardup.io.readers import read_input
from neardup.io.workspace import Workspace
from neardup.io.writers.output import Output
from neardup.rows.kept import KeptRows
from neardup.rows.prepare import prepare
from neardup.settings.dedup import DedupJob


@pytest.fixture
def kept(spark, tmp_path, open_input):
    """Write kept/ for tmp_path/in, given each dropped id's keeper. `root` is another name for tmp_path."""

    def write(keepers, root=tmp_path, rewrite=None, **given):
        options = DedupJob.of(write_kept=True, **given)
        source = read_input(spark, f"{root}/in", options, options.id_column, lean=True)
        options = inferred(options, source.rows)
        prepared = prepare(source.rows, options, options)
        kind = prepared.rows.dtypes[0][1]
        pairs = ", ".join(f"({dropped!r}, {keeper!r})" for dropped, keeper in keepers.items())
        dropped = spark.sql(f"SELECT cast(col1 AS {kind}) id, cast(col2 AS {kind}) duplicate_of FROM VALUES {pairs}")
        kept_rows = KeptRows(
            source.rows, options, prepared, prepared.rows.count(), Counted(dropped, len(keepers)), None, rewrite
        )
        name = uuid.uuid4().hex
        output = Output(spark, f"{root}/{name}", [], kept_tables(source, options))
        with output.claimed(False):
            stage_kept(output, Workspace(spark, output.scratch_folder(None)), kept_rows, source, options)
            output.publish({})
        return tmp_path / name / "kept"

    return write
