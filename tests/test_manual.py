"""The manual's worked examples must print what their pages show.

Its other commands run on rows in which 12 and 40 are copies. Those for a lake are run by tests/lake.
"""

import random
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.files import summary_in
from tests.reference import words

pytestmark = pytest.mark.deployment
DOCS = Path(__file__).parents[1] / "docs"
SAMPLES = DOCS.parent / "examples/data"
WORKED_PAGES = sorted(page.stem for page in DOCS.glob("*.md") if "```console" in page.read_text())
FOLDERS = "chats corpus pages train questions images catalogue lake/date=2026-03-02"
FILES = "ours.csv theirs.csv shop.csv supplier.csv erasures.csv exports/2024-01/part.csv.gz"
# What a page takes to have been run already.
BEFORE = {
    "report": "neardup dedup corpus/ out/",
    "stores": "neardup update pages/ store/ first/ --batch-id 2026-03-01",
}


def worked_steps_on(page):
    """Each command after a `$` in the page's console blocks, with the output that is shown under it."""
    blocks = re.findall(r"^```console\n(.*?)^```", (DOCS / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE)
    return [step.split("\n", 1) for step in re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]]


def comparable(output):
    """Without the times of commits, and without spaces at the ends of lines."""
    timeless = re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "TIME", output)
    return "\n".join(line.rstrip() for line in timeless.rstrip().splitlines())


@pytest.fixture
def shell(command, capsys):
    """Run a line of a worked example in the shared session, and return what it printed."""

    def run(line):
        program, *arguments = shlex.split(line)
        if program == "cat":
            return Path(*arguments).read_text()
        if program == "python":
            exec(arguments[-1], {})
            return capsys.readouterr().out
        if program == "spark-submit":  # tests/deployment starts the real one
            _, properties, script, *arguments = arguments
            assert (SAMPLES / properties).exists() and (SAMPLES / script).exists()
            arguments.insert(0, Path(script).stem)
        status, printed = command(*arguments)
        assert status == 0, printed
        return printed

    return run


@pytest.mark.parametrize("page", WORKED_PAGES)
def test_a_worked_example_prints_what_its_page_shows(shell, tmp_path, monkeypatch, page):
    for sample in SAMPLES.glob("*.*"):
        shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)

    assert worked_steps_on(page)
    for line, shown in worked_steps_on(page):
        printed = comparable(shell(line).replace(str(tmp_path), "/data"))
        if shown.startswith("...\n"):  # an excerpt
            assert comparable(shown).strip(".") in printed, line
        else:
            assert printed == comparable(shown), line


def commands_on(page):
    blocks = "\n".join(re.findall(r"^```\w*\n(.*?)^```", (DOCS / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE))
    lines = [BEFORE.get(page, ""), *blocks.replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"neardup (?!sync|.*s3a:)", line)]


def row_like(number):
    chance, text = random.Random(number), words(100 * number, 100 * number + 60)
    return {
        "text": text,
        "messages": [{"role": "user", "content": text}],
        "question": text if number == 12 else words(-100 * number - 20, -100 * number),
        "name": f"{chance.getrandbits(64):x}",
        "address": f"{chance.getrandbits(96):x}",
        "embedding": [chance.gauss(0, 1) for _ in range(16)],
        "phash": chance.getrandbits(63),
        **dict.fromkeys(["source", "created_at", "updated_at"], number % 3),
    }


@pytest.mark.parametrize(
    "page", ["input", "kept", "matching", "order", "parts", "records", "report", "stores", "trim", "vectors"]
)
def test_every_command_runs_and_finds_the_copy(command, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"id": row, **row_like(12 if row == 40 else row)} for row in range(1, 61))
    for path in [*(Path(folder, "part.parquet") for folder in FOLDERS.split()), *map(Path, FILES.split())]:
        path.parent.mkdir(parents=True, exist_ok=True)
        (rows.to_parquet if path.suffix == ".parquet" else rows.to_csv)(path, index=False)
    for name in ("benchmark.jsonl", "questions.jsonl"):
        rows[["id", "question"]].to_json(name, orient="records", lines=True)

    assert commands_on(page)
    for arguments in commands_on(page):
        if arguments[0] not in ("report", "explain"):
            shutil.rmtree("out", ignore_errors=True)
        # The page's earlier example has deleted rows.
        status, printed = command(*arguments, *(["--undo-deletes"] if arguments[0] == "rollback" else []))
        assert status == 0, printed
        if arguments[0] in ("dedup", "match", "trim"):
            assert summary_in(Path(arguments[3 if arguments[0] == "match" else 2]))["dropped"] >= 1
