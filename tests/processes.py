"""Commands as users start them: in a process of their own, outside the checkout."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

PROJECT, SPARK_HOME = Path(__file__).parents[1], Path(pyspark.__file__).parent
NEARDUP = (sys.executable, "-m", "neardup")
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_SCALA_VERSION": next(SPARK_HOME.glob("jars/scala-library-*.jar")).name.split("-")[2][:4],
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PYSPARK_DRIVER_PYTHON": sys.executable,
}


@contextmanager
def starter(folder):
    """Gives a function that starts a process in `folder`, in a group of its own, which is killed at the end."""
    started = []

    def start(*command, **environment):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | ENVIRONMENT | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            umask=0o022,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
        )
        started.append(process)
        return process

    try:
        yield start
    finally:
        for process in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def finished(process, status=0):
    printed, errors = process.communicate(timeout=1500)
    assert process.returncode == status, printed[-3000:] + errors[-3000:]
    return printed, errors


def wait_for(process, words):
    """Read its output up to the line that holds these words, and return that line."""
    lines = []
    for line in process.stdout:
        if words in line:
            return line
        lines.append(line)
    raise AssertionError(f"it never said {words!r}: {''.join(lines)[-3000:]} {process.stderr.read()[-3000:]}")


def descendants_running(process, command):
    """Hadoop forks helpers that last a moment, so any of them may be gone before it is looked at."""
    found = []
    for member in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if command in " ".join(member.cmdline()):
                found.append(member)
    return found


def conf_flags(settings):
    return [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
