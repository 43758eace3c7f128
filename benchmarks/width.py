"""Every command and option beside the default `dedup` of the same rows.

    python -m benchmarks.width FOLDER INTERFACE ROWS [CASE ...]

INTERFACE is `function` (in one warm session), `command` or `submit`. A CASE is the start of a line of `RUNS`;
`commands` stands for those without options. The rows are paragraphs of the Python files that are installed here.
"""

import os
import shlex
import shutil
import sys
import sysconfig
import time
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

import neardup
from benchmarks.bench import Bench
from benchmarks.measure import Table
from neardup.engine.session.launch import launched
from neardup.settings.running import Connecting

# In this order, since some read what others wrote. `tenth` is other rows, some of which are alike.
COMMANDS = """
    dedup rows result
    report result
    explain result 12
    plan rows
    match rows tenth out
    trim rows out
    sign rows signed --salt-file salt
    update rows store out --batch-id 1
    update tenth store out --batch-id 2
    match tenth store out
    status store
    export store out
    rollback store out --to 1
    delete ids store out --batch-id 3
    compact store"""
OPTIONS = """
    dedup rows out --threshold 0.5
    dedup rows out --threshold 0.95
    dedup rows out --recall 0.9999 --seed 2
    dedup rows out --bands 32 --rows-per-band 4
    dedup rows out --ngram 1
    dedup rows out --unit char --ngram 9
    dedup rows out --unit byte --ngram 16
    dedup rows out --punctuation all
    dedup rows out --numbers-must-match
    dedup rows out --method superminhash
    dedup rows out --method simhash
    dedup rows out --method hamming --max-distance 3 --column hash
    dedup rows out --weights idf
    dedup rows out --column package --column head
    dedup rows out --column package --column head --record-rule joined
    dedup rows out --id-column place --within package
    dedup rows out --keep 'length(text) desc' --max-drop-fraction 0.9
    dedup rows out --select 'lower(text) AS body' --column body --where 'id % 100 > 0'
    dedup rows out --one-per-cluster
    dedup rows out --write-kept
    dedup rows out --write-kept --copies-column copies --fill-blanks
    match rows tenth out --top 10
    match rows tenth out --containment
    match rows tenth out --one-to-one
    match rows tenth out --preset products --column head
    trim rows out --lines
    trim rows out --min-tokens 13 --drop-over 0.5
    trim rows out --against tenth
    plan rows --against tenth"""
# What only the commands take.
FILES = """
    dedup signed/signatures out
    dedup rows out --generate-ids
    dedup rows out --write-kept --partition-by package
    dedup rows out --write-kept --kept-format same
    dedup rows out --write-kept --kept-format csv
    dedup rows.jsonl.gz out
    dedup rows.csv out
    dedup rows.arrow out"""
COMMAND_RUNS, OPTION_RUNS, FILE_RUNS = (
    [*map(str.strip, runs.strip().split("\n"))] for runs in (COMMANDS, OPTIONS, FILES)
)
RUNS = COMMAND_RUNS + OPTION_RUNS + FILE_RUNS
TABLES = ("clusters", "matches", "spans", "signatures", "changes")


def paragraphs() -> Iterator[dict[str, object]]:
    root = Path(sysconfig.get_path("purelib"))
    for file in sorted(root.rglob("*.py"), key=lambda file: zlib.crc32(file.name.encode())):
        name = file.relative_to(root)
        for number, text in enumerate(file.read_text(errors="replace").split("\n\n")):
            if len(text) >= 100:
                head, digest = text.strip().partition("\n")[0][:80], zlib.crc32(text.encode()) * 0x9E3779B1 % 2**63
                yield {
                    "text": text,
                    "place": f"{name}:{number}",
                    "package": name.parts[0],
                    "head": head,
                    "hash": digest,
                }


def write_inputs(count: int) -> None:
    table = pa.Table.from_pylist(list(islice(paragraphs(), count + count // 10)))
    table = table.append_column("id", pa.array(range(len(table))))
    is_other = table["id"].to_numpy() % 11 == 10
    rows, tenth = table.filter(~is_other), table.filter(is_other)
    for name, part in (("rows", rows), ("tenth", tenth), ("ids", rows.select(["id"])[::10])):
        Path(name).mkdir()
        for number, start in enumerate(range(0, len(part), 50_000)):
            pq.write_table(part[start : start + 50_000], f"{name}/{number}.parquet")
    gzip = {"method": "gzip", "compresslevel": 1}
    rows.to_pandas().to_json("rows.jsonl.gz", orient="records", lines=True, compression=gzip)
    rows.to_pandas().to_csv("rows.csv", index=False)
    with pa.ipc.new_file("rows.arrow", rows.schema) as file:
        file.write_table(rows, 10_000)
    Path("salt").write_text("a benchmark's salt")


def call(spark: SparkSession, results: dict[str, Any], command: str, *words: str) -> None:
    """The function that does what a command line does."""

    def opened(name: str) -> object:
        return spark.read.parquet(name) if name in ("rows", "tenth", "ids") else name

    first_flag = next((place for place, word in enumerate(words) if word.startswith("--")), len(words))
    given = [opened(word) for word in words[:first_flag] if word not in ("out", "result", "signed")]
    options: dict[str, Any] = {}
    for flag, value in zip(words, [*words[1:], "--"]):
        if flag.startswith("--"):
            name, value = flag[2:].replace("-", "_"), True if value.startswith("--") else opened(value)
            options[name] = [options[name], value] if name in options else value
    wants_kept = options.pop("write_kept", command == "trim")
    if "salt_file" in options:
        options["salt"] = Path(options.pop("salt_file")).read_text()
    if command == "report":
        results["result"].report("report")
    elif command == "explain":
        results["result"].explain(int(words[1]))
    else:
        result = getattr(neardup, command)(*([] if isinstance(given[0], DataFrame) else [spark]), *given, **options)
        for name in (*TABLES, *["kept"] * wants_kept):
            if hasattr(result, name):
                getattr(result, name).write.parquet(f"out/{name}")
        results[words[first_flag - 1]] = result


def main() -> None:
    folder, interface, count, *chosen = sys.argv[1:]
    bench = Bench(Path(folder))
    (bench.folder / count).mkdir(parents=True, exist_ok=True)
    os.chdir(bench.folder / count)
    if not Path("salt").exists():
        write_inputs(int(count))
    runs = [run for run in RUNS if run.startswith(tuple(chosen or [""])) or run == RUNS[0]]
    runs = COMMAND_RUNS if chosen == ["commands"] else runs
    is_warm = interface == "function"
    with launched(Connecting(), {"INPUT": "rows"}, lambda: None) if is_warm else nullcontext() as spark:
        start = partial(call, spark, {}) if spark else bench.run_job if interface == "submit" else bench.run_command

        def seconds(run: str) -> float:
            for written in {"out", *({"result", "signed", "store"} if run == RUNS[0] else ())}:
                shutil.rmtree(written, ignore_errors=True)
            started = time.perf_counter()
            start(*shlex.split(run))
            return time.perf_counter() - started

        default = min(seconds(RUNS[0]) for _ in range(3 if is_warm else 2))
        table = Table("run", "seconds", "times the default")
        table.add(RUNS[0], round(default, 1), 1)
        for run in (run for run in runs[1:] if not (is_warm and run in FILE_RUNS)):
            taken = seconds(run)
            table.add(run, round(taken, 1), round(taken / default, 2))
        if spark:
            spark.stop()


if __name__ == "__main__":
    main()
