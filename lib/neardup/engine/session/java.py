"""Finding a Java that Spark supports, and the class archive that shortens its start."""

import hashlib
import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

from neardup.cache import cache_folder
from neardup.errors import InputError

REMEDY = "Install Java 17 (apt install openjdk-17-jre-headless, or brew install openjdk@17) and point JAVA_HOME at it."
# What Java says when the system refuses it memory, as against when its own heap is full.
NO_ROOM = (
    "Could not reserve enough space|Could not allocate (?:compressed class space|metaspace)|Failed to reserve memory"
    "|insufficient memory for the Java Runtime|unable to create (?:new )?native thread"
)
NO_ROOM_REMEDY = (
    "Java cannot get the memory that it needs. It reserves several GB more than it uses, so lift any limit that "
    "`ulimit -v` shows. Otherwise free some memory, or ask for less with --conf spark.driver.memory=SIZE."
)


class Java(NamedTuple):
    major: int
    build: str


def require_java(spark_version: str) -> Java:
    home = os.environ.get("JAVA_HOME")
    program = shutil.which(f"{home}/bin/java" if home else "java")
    said = subprocess.run([program, "-version"], stdout=PIPE, stderr=STDOUT, text=True).stdout if program else ""
    if re.search(NO_ROOM, said):
        raise InputError(NO_ROOM_REMEDY)
    if program and 'version "' not in said:
        raise InputError(f"{program} does not start: {' '.join(said.split())[:300]}. {REMEDY}")
    if not (version := re.search(r'version "(?:1\.)?(\d+).*', said, re.DOTALL)):
        raise InputError(
            f"Spark needs Java, and there is none {f'in JAVA_HOME ({home})' if home else 'on the PATH'}. {REMEDY}"
        )
    release = tuple(map(int, spark_version.split(".")[:2]))
    oldest, newest = (8, 17) if release < (4, 0) else (17, 21) if release < (4, 2) else (17, 25)
    if not oldest <= int(version[1]) <= newest:
        raise InputError(f"Spark {spark_version} runs on Java {oldest} to {newest}, not {version[1]}. {REMEDY}")
    return Java(int(version[1]), version[0])


class ClassArchive:
    """The JVM can save the classes that a run loaded, and map them in next time, which halves Spark's start.

    The JVM checks an archive against its own build and the jars, and ignores one that does not fit.
    """

    def __init__(self, java: Java, spark_home: Path, may_create: bool) -> None:
        self._saved = self._new = None
        folder = cache_folder()
        # The JVM refuses to archive a class path with a folder that holds files, and Spark puts these on it.
        on_class_path = [os.environ.get(name) for name in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR")]
        is_possible = java.major >= 17 and not any(on_class_path) and not (spark_home / "conf").exists()
        if folder and is_possible and not os.environ.get("NEARDUP_NO_CLASS_ARCHIVE"):
            jars = sorted((jar.name, jar.stat().st_mtime) for jar in (spark_home / "jars").glob("*.jar"))
            self._saved = (
                folder / f"classes-{hashlib.sha256(repr((java, spark_home, jars)).encode()).hexdigest()[:16]}.jsa"
            )
            if may_create and not self._saved.exists():
                self._new = self._saved.with_suffix(f".{os.getpid()}.new")

    @property
    def is_new(self) -> bool:
        return self._new is not None

    def java_options(self) -> list[str]:
        if self._new:
            return [f'"-XX:ArchiveClassesAtExit={self._new}"']
        return [f'"-XX:SharedArchiveFile={self._saved}"'] if self._saved and self._saved.exists() else []

    def save(self) -> None:
        """Call once the JVM has exited. Only the two newest archives are kept, since each is some 190 MB."""
        if self._new and self._saved:
            with suppress(OSError):
                self._new.replace(self._saved)
                for old in sorted(self._saved.parent.glob("classes-*"), key=os.path.getmtime)[:-2]:
                    old.unlink()

    def discard_unsaved(self) -> None:
        if self._new:
            self._new.unlink(missing_ok=True)
