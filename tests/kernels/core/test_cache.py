import os
import pickle
import subprocess
import sys

from pyspark import cloudpickle

from neardup.kernels.core.digests import digests

SCRIPT = """
import tempfile, numpy
tempfile.tempdir = "/dev/null/none"
from neardup.kernels.core import grouping
assert grouping.first_equal(numpy.array([7, 8, 7])).tolist() == [0, 1, 0]
print(sum(grouping.first_equal_words.stats.cache_hits.values()))
"""


def cache_hits(folder):
    places = {"NUMBA_CACHE_DIR": str(folder), "HOME": "/dev/null/none", "XDG_CACHE_HOME": "/dev/null/none"}
    return int(subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | places))


def test_a_second_process_loads_cached_kernels_unless_others_could_have_written_them(tmp_path):
    assert [cache_hits(tmp_path), cache_hits(tmp_path)] == [0, 1]
    (tmp_path / "neardup").chmod(0o777)
    assert cache_hits(tmp_path) == 0


def test_kernels_run_where_no_folder_is_writable():
    assert cache_hits("/dev/null/none") == 0


def test_a_kernel_in_a_closure_travels_by_name_and_so_is_not_compiled_again():
    sent = cloudpickle.dumps(digests)
    assert b"numba" not in sent and pickle.loads(sent) is digests
