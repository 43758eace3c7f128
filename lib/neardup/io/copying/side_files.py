"""A data set's README, licence and descriptions, made true of its kept rows. Loaders check what they say."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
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


def side_files(listing: Listing, counts: Counts, added: str | None) -> Iterator[tuple[str, bytes]]:
    """Names and contents. `added` names a column of counts that kept/ has gained."""
    for file in listing.passed_over:
        name = listing.name_of(file)
        if file.size <= MAX_BYTES and not hidden_from_spark(name) and not _LEFT_BEHIND.fullmatch(file.name):
            content = listing.filesystem.read_bytes(file.path)
            with suppress(ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError):  # Then it is no loader's.
                content = _mended(file.name, content, name.removesuffix(file.name), counts, added)
            yield name, content


def _mended(name: str, content: bytes, folder: str, counts: Counts, added: str | None) -> bytes:
    if name == "README.md" and (card := _CARD.match(text := content.decode())):
        header = yaml.safe_load(card[1])
        for info in header["dataset_info"] if isinstance(header["dataset_info"], list) else [header["dataset_info"]]:
            _mend_info(info, folder, counts)
            if added and "features" in info:
                info["features"].append({"name": added, "dtype": "int64"})
        return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---{text[card.end() :]}".encode()
    if name not in ("state.json", "dataset_info.json", "dataset_infos.json"):
        return content
    held = json.loads(content)
    if name == "state.json":  # Hugging Face finds what it has cached for a data set by this.
        held["_fingerprint"] = hashlib.sha256(repr([held["_fingerprint"], counts, added]).encode()).hexdigest()[:16]
    for info in {"dataset_info.json": [held], "dataset_infos.json": held.values()}.get(name, ()):
        _mend_info(info, folder, counts)
        if added and info.get("features"):
            info["features"][added] = {"dtype": "int64", "_type": "Value"}
    return json.dumps(held, indent=2).encode()


def _mend_info(info: dict[str, Any], folder: str, counts: Counts) -> None:
    """What cannot be told is left unsaid."""
    splits = info.get("splits") or []
    splits = list(splits.values()) if isinstance(splits, dict) else splits
    for split in splits:
        split["num_examples"] = _rows_kept(split, str(info.get("config_name")), folder, counts)
    for described in (info, *splits):
        for key in (*_SIZES, "download_checksums"):
            described.pop(key, None)
    if any(split["num_examples"] is None for split in splits):
        del info["splits"]


def _rows_kept(split: dict[str, Any], config: str, folder: str, counts: Counts) -> int | None:
    """A split's files are known by their names, and by their having had as many rows as it says."""
    near = [name for name in counts if name.startswith(folder)]
    named = [name for name in counts if re.search(rf"(?<![a-z]){re.escape(split['name'])}(?![a-z])", name)]
    in_config = [name for name in named if config in name.split("/")]
    for names in (in_config, set(near) & set(named), named, near):
        if names and sum(counts[name][0] for name in names) == split.get("num_examples"):
            return sum(counts[name][1] for name in names)
    return None
