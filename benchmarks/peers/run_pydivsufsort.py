"""Build a suffix array of the text, as exact-substring tools do first: run_pydivsufsort.py INPUT SECONDS_FILE"""

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pydivsufsort import divsufsort

source, out = map(Path, sys.argv[1:])
text = np.frombuffer(bytearray("\n".join(pq.read_table(source)["text"].to_pylist()).encode()), np.uint8)
started = time.perf_counter()
divsufsort(text)
out.write_text(str(time.perf_counter() - started))
