import os
import shutil
import subprocess
import sys
from pathlib import Path

import neardup

SCRIPT = """
import os, sys
sys.modules["fcntl"] = None  # as on Windows
import numpy, neardup
from neardup import Index
from neardup.kernels.core import grouping
assert grouping.first_equal(numpy.array([7, 8, 7])).tolist() == [0, 1, 0]
print(sum(grouping.first_equal_words.stats.cache_hits.values()))
"""


def test_a_copy_of_the_package_elsewhere_shares_the_cache_and_neither_needs_fcntl(tmp_path):
    def cache_hits(place):
        shutil.copytree(Path(neardup.__file__).parent, tmp_path / place / "neardup", copy_function=shutil.copy)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path / place)}
        return int(subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path))

    assert [cache_hits("first"), cache_hits("second")] == [0, 1]
