"""dolma's Bloom filter of 13-grams, on every core: run_dolma.py INPUT SECONDS_FILE

Only its Rust deduper is timed, on plain JSON Lines. It marks repeated lines, and writes no trimmed text.
"""

import json
import os
import sys
import tempfile
import time
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import pyarrow.parquet as pq

# It makes an S3 client even for local files.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ENDPOINT_URL="http://127.0.0.1:9", RUST_LOG="error")
os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none")
# Importing the package would download the taggers' data, so only the extension is loaded.
extension = PathFinder.find_spec("dolma", find_spec("dolma").submodule_search_locations)
dolma = module_from_spec(extension)

source, out = map(Path, sys.argv[1:])
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "documents").mkdir()
    size = 0
    for path in source.glob("*.parquet"):
        rows = ({"id": str(row["id"]), "text": row["text"]} for row in pq.read_table(path).to_pylist())
        size += Path(folder, "documents", f"{path.stem}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
    ngrams = {"ngram_length": 13, "stride": 1, "overlap_threshold": 0.8}
    paragraphs = {"attribute_name": "repeated", "by_ngram": ngrams}
    config = {
        "documents": [f"{folder}/documents/*.jsonl"],
        "work_dir": {"input": f"{folder}/in", "output": f"{folder}/out"},
        "dedupe": {"name": "repeated", "paragraphs": paragraphs, "skip_empty": True},
        "bloom_filter": {
            "file": f"{folder}/filter",
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": size // 6,
            "desired_false_positive_rate": 0.01,
        },
        "processes": os.cpu_count(),
    }
    started = time.perf_counter()
    dolma.deduper_entrypoint(json.dumps(config))
    out.write_text(str(time.perf_counter() - started))
    assert any(path.stat().st_size for path in Path(folder, "attributes").rglob("*.jsonl"))
