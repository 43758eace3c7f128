"""A data set's README, licence and descriptions, made true of its kept rows. Loaders check what they say."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import yaml

from neardup.io.readers.listing import Listing, hidden_from_spark

MAX_BYTES = 64 << 20
# These describe the old files, or hold their rows, and cannot be mended.
_LEFT_BEHIND = re.compile(r"\w*sums\b.*|.*\.(md5|sha256|lock|arrow)|(croissant|datapackage)\.json", re.IGNORECASE)
_SIZES = ("num_bytes", "shard_lengths", "original_shard_lengths", "dataset_size", "size_in_bytes", "download_size")
_CARD = re.compile(r"---\r?\n(.*?\n)---(?=\r?\n|\Z)", re.DOTALL)

Counts = dict[str, tuple[int, int]]
"""For each data file, the rows that it had and the rows that are kept."""


class _Files:
    """The data files, indexed so that each side file costs no more than the files that it describes."""

    def __init__(self, counts: Counts) -> None:
        self.digest = hashlib.sha256(repr(counts).encode()).hexdigest()
        self._counts, self._totals = counts, dict[str | None, Counts]()

    def totals(self, split: str | None) -> Counts:
        """The counts of the files named for a split, or of all. They are summed by each folder above a file, as in ""
        and "a/b/", and by each step of its path, as in "/b"."""
        if split not in self._totals:
            totals, word = (
                self._totals.setdefault(split, {}),
                re.compile(rf"(?<![a-z]){re.escape(split or '')}(?![a-z])"),
            )
            for name in self._counts if split is None else filter(word.search, self._counts):
                steps = name.split("/")
                for key in {*accumulate((f"{step}/" for step in steps[:-1]), initial=""), *(f"/{s}" for s in steps)}:
                    before = totals.get(key, (0, 0))
                    totals[key] = before[0] + self._counts[name][0], before[1] + self._counts[name][1]
        return self._totals[split]


def side_files(listing: Listing, counts: Counts, added: str | None) -> Iterator[tuple[str, bytes]]:
    """Names and contents. `added` names a column of counts that kept/ has gained."""
    files = _Files(counts)
    for file in listing.passed_over:
        name = listing.name_of(file)
        if file.size <= MAX_BYTES and not hidden_from_spark(name) and not _LEFT_BEHIND.fullmatch(file.name):
            content = listing.filesystem.read_bytes(file.path)
            with suppress(ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError):  # Then it is no loader's.
                content = _mended(file.name, content, name.removesuffix(file.name), files, added)
            yield name, content


def _mended(name: str, content: bytes, folder: str, files: _Files, added: str | None) -> bytes:
    if name == "README.md" and (card := _CARD.match(text := content.decode())):
        header = yaml.safe_load(card[1])
        for info in header["dataset_info"] if isinstance(header["dataset_info"], list) else [header["dataset_info"]]:
            _mend_info(info, folder, files)
            if added and "features" in info:
                info["features"].append({"name": added, "dtype": "int64"})
        return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---{text[card.end() :]}".encode()
    if name not in ("state.json", "dataset_info.json", "dataset_infos.json"):
        return content
    held = json.loads(content)
    if name == "state.json":  # Hugging Face finds what it has cached for a data set by this.
        changes = repr([held["_fingerprint"], files.digest, added])
        held["_fingerprint"] = hashlib.sha256(changes.encode()).hexdigest()[:16]
    for info in {"dataset_info.json": [held], "dataset_infos.json": held.values()}.get(name, ()):
        _mend_info(info, folder, files)
        if added and info.get("features"):
            info["features"][added] = {"dtype": "int64", "_type": "Value"}
    return json.dumps(held, indent=2).encode()


def _mend_info(info: dict[str, Any], folder: str, files: _Files) -> None:
    """What cannot be told is left unsaid."""
    splits = info.get("splits") or []
    splits = list(splits.values()) if isinstance(splits, dict) else splits
    for split in splits:
        split["num_examples"] = _rows_kept(split, str(info.get("config_name")), folder, files)
    for described in (info, *splits):
        for key in (*_SIZES, "download_checksums"):
            described.pop(key, None)
    if any(split["num_examples"] is None for split in splits):
        del info["splits"]


def _rows_kept(split: dict[str, Any], config: str, folder: str, files: _Files) -> int | None:
    """A split's files are known by their names, and by their having had as many rows as it says."""
    named = files.totals(split["name"])
    for counts in (named.get(f"/{config}"), named.get(folder), named.get(""), files.totals(None).get(folder)):
        if counts and counts[0] == split.get("num_examples"):
            return counts[1]
    return None
