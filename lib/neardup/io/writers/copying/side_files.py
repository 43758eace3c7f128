"""Updating a data set's README, licence and descriptions for its kept rows. Loaders check what they say."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate
from typing import Any

import yaml

from neardup.io.readers.listing import Listing, hidden_from_spark

MAX_BYTES = 64 << 20
# These describe the old files, or hold their rows, and cannot be updated.
_LEFT_BEHIND = re.compile(r"\w*sums\b.*|.*\.(md5|sha256|lock|arrow)|(croissant|datapackage)\.json", re.IGNORECASE)
_SIZES = ("num_bytes", "shard_lengths", "original_shard_lengths", "dataset_size", "size_in_bytes", "download_size")
_CARD = re.compile(r"---\r?\n(.*?\n)---(?=\r?\n|\Z)", re.DOTALL)

Counts = dict[str, tuple[int, int]]  # for each data file, the rows that it had and the rows that are kept
_Totals = Callable[[str | None], Counts]  # by split; cached, so that a side file costs no pass over all the files


def _totals(counts: Counts, split: str | None) -> Counts:
    """Sum the counts of a split's files, or of all, by each folder above ("", "a/b/") and each step of path ("/b")."""
    totals: Counts = {}
    word = re.compile(rf"(?<![a-z]){re.escape(split or '')}(?![a-z])")
    for name in counts if split is None else filter(word.search, counts):
        steps = name.split("/")
        for key in {*accumulate((f"{step}/" for step in steps[:-1]), initial=""), *(f"/{step}" for step in steps)}:
            before = totals.get(key, (0, 0))
            totals[key] = before[0] + counts[name][0], before[1] + counts[name][1]
    return totals


def side_files(listing: Listing, counts: Counts, added: str | None) -> Iterator[tuple[str, bytes]]:
    """Yield the name and updated content of each side file. `added` names a column of counts that kept/ gained."""
    totals, digest = cache(partial(_totals, counts)), hashlib.sha256(repr(counts).encode()).hexdigest()
    for file in listing.passed_over:
        name = listing.name_of(file)
        if file.size <= MAX_BYTES and not hidden_from_spark(name) and not _LEFT_BEHIND.fullmatch(file.name):
            content = listing.filesystem.read_bytes(file.path)
            with suppress(
                ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError
            ):  # No loader reads it either.
                content = _updated(file.name, content, name.removesuffix(file.name), totals, digest, added)
            yield name, content


def _updated(name: str, content: bytes, folder: str, totals: _Totals, digest: str, added: str | None) -> bytes:
    if name == "README.md" and (card := _CARD.match(text := content.decode())):
        header = yaml.safe_load(card[1])
        for info in header["dataset_info"] if isinstance(header["dataset_info"], list) else [header["dataset_info"]]:
            _update_info(info, folder, totals)
            if added and "features" in info:
                info["features"].append({"name": added, "dtype": "int64"})
        return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---{text[card.end() :]}".encode()
    if name not in ("state.json", "dataset_info.json", "dataset_infos.json"):
        return content
    held = json.loads(content)
    if name == "state.json":  # Hugging Face finds what it has cached for a data set by this.
        changes = repr([held["_fingerprint"], digest, added])
        held["_fingerprint"] = hashlib.sha256(changes.encode()).hexdigest()[:16]
    for info in {"dataset_info.json": [held], "dataset_infos.json": held.values()}.get(name, ()):
        _update_info(info, folder, totals)
        if added and info.get("features"):
            info["features"][added] = {"dtype": "int64", "_type": "Value"}
    return json.dumps(held, indent=2).encode()


def _update_info(info: dict[str, Any], folder: str, totals: _Totals) -> None:
    """Set the row count of each split, and remove the sizes and counts that are no longer known."""
    splits = info.get("splits") or []
    splits = list(splits.values()) if isinstance(splits, dict) else splits
    for split in splits:
        split["num_examples"] = _rows_kept(split, str(info.get("config_name")), folder, totals)
    for described in (info, *splits):
        for key in (*_SIZES, "download_checksums"):
            described.pop(key, None)
    if any(split["num_examples"] is None for split in splits):
        del info["splits"]


def _rows_kept(split: dict[str, Any], config: str, folder: str, totals: _Totals) -> int | None:
    """Count a split's kept rows. Its files are known by their names, and by having had as many rows as it says."""
    named = totals(split["name"])
    for counts in (named.get(f"/{config}"), named.get(folder), named.get(""), totals(None).get(folder)):
        if counts and counts[0] == split.get("num_examples"):
            return counts[1]
    return None
