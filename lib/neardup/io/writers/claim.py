"""One run at a time in a folder, on any file system. A run that died leaves its claim to the next."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from neardup.errors import InputError
from neardup.io.fs.base import FileSystem

# A claim from another machine counts as dead once it has missed three renewals.
RENEWAL_SECONDS = 15.0
_held_by_this_process: set[str] = set()


class Claim:
    def __init__(self, files: FileSystem, path: str) -> None:
        self.run = uuid.uuid4().hex[:12]
        self._files, self._path = files, path
        # Some file systems, such as viewfs, delete a file before they replace it. Nobody here may look in between.
        self._renewing = threading.RLock()

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keep the claim alive. A run that has stalled for long may lose it all the same: see `is_held`."""
        stop = threading.Event()

        def renew() -> None:
            while not stop.wait(RENEWAL_SECONDS):
                with suppress(Exception):  # the run itself reports a file system that fails
                    self._renew()

        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            stop.set()
            renewing.join()
            _held_by_this_process.discard(self.run)

    def take(self) -> bool:
        """Take the claim, or return False if a living run has it."""
        _held_by_this_process.add(self.run)
        if not self._files.create_new(self._path, self._record()):
            if (holder := self._holder()) and self._is_alive(holder):
                return False
            self._files.write_bytes(self._path, self._record())
        return True

    def is_held(self) -> bool:
        with self._renewing:
            return self._holder().get("run") == self.run

    def _renew(self) -> None:
        with self._renewing:
            if self.is_held():
                try:
                    self._files.write_bytes(self._path, self._record())
                except Exception:  # The old record may be gone already.
                    self._files.create_new(self._path, self._record())

    def _record(self) -> bytes:
        process = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
        return json.dumps({"run": self.run, **process, "renewed": time.time()}).encode()

    def _holder(self) -> dict[str, Any]:
        with suppress(InputError, ValueError, TypeError):
            return dict(json.loads(self._files.read_bytes(self._path)))
        return {}

    def _is_alive(self, holder: dict[str, Any]) -> bool:
        if holder["machine"] != _machine():
            deadline = min(holder["renewed"], time.time()) + 3 * RENEWAL_SECONDS
            while time.time() < deadline and self._holder() == holder:
                time.sleep(RENEWAL_SECONDS / 15)
            return self._holder() != holder
        if holder["pid"] == os.getpid():
            return holder["run"] in _held_by_this_process
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(holder["pid"])
            return abs(process.create_time() - holder["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
        return False


def _machine() -> str:
    """Name the scope in which a process id is unique. Containers can share a host name, but not their ids."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()
