"""What is refused before Spark starts."""

import subprocess
import sys

import pytest

from neardup import cli
from neardup.settings.dedup import DedupOptions


@pytest.fixture
def refusal(capsys, monkeypatch):
    monkeypatch.setattr(cli, "spark_for", lambda *_, **__: pytest.fail("Spark was started"))

    def run(*arguments):
        assert cli.run(list(map(str, arguments))) == 2
        message = capsys.readouterr().err
        assert message.startswith("neardup: ") and message.count("\n") == 1
        return message

    return run


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold 0", "--threshold is '0': it should be greater than 0"),
        ("--threshold 80", "less than or equal to 1"),
        ("--threshold nan", "finite number"),
        ("--treshold 0.5", "--threshold"),
        ("--unit line", "'word', 'char' or 'byte'"),
        ("--bands 8", "--bands and --rows-per-band together"),
        ("--method euclidean", "needs --max-distance"),
        ("--method simhash --threshold 0.9", "give --max-distance"),
        ("--max-distance 2", "give --threshold"),
        ("--method simhash --max-distance 40", "well below that"),
        ("--partition-by day", "add --write-kept"),
        ("--master yarn --remote sc://localhost", "not both"),
        ("--config missing.toml", "cannot be read"),
    ],
)
def test_bad_options_are_named(refusal, flags, message):
    assert message in refusal("dedup", "in", "out", *flags.split())


def test_an_unknown_key_in_the_config_is_an_error(refusal, tmp_path):
    (tmp_path / "job.toml").write_text("treshold = 0.9")
    assert 'no option "treshold"' in refusal("dedup", "in", "out", "--config", tmp_path / "job.toml")


def test_missing_arguments_are_named(refusal):
    assert "OUTPUT" in refusal("dedup", "in")
    assert "--batch-id is required" in refusal("update", "in", "store", "out")


def test_several_columns_turn_on_the_records_preset_and_given_options_win():
    options = DedupOptions.of(column=["name", "city"], threshold=0.9)
    assert (options.preset, options.unit, options.threshold) == ("records", "char", 0.9)


def test_help_loads_neither_spark_nor_numba():
    script = (
        "import sys, neardup.cli as c; c.run(['dedup', '--help']); assert not {'pyspark', 'numba'} & {*sys.modules}"
    )
    assert "--numbers-must-match" in subprocess.check_output([sys.executable, "-c", script], text=True)
