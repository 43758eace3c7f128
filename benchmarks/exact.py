"""The exact answer for a text corpus, found without LSH, and checks of a run against it.

    exact.py solve   CORPUS TRUTH.npz   every pair at the threshold, and their components
    exact.py score   TRUTH.npz CLUSTERS rows missed and rows wrongly merged
    exact.py audit   CORPUS OUTPUT      recompute what a neardup OUTPUT claims; exit 1 on any fault
    exact.py respell CORPUS NEW_CORPUS  tokens as plain words, so that peers' tokenisers all agree

CORPUS is Parquet with id and text. CLUSTERS is Parquet with id and cluster_id. `solve` is quadratic in the
size of a group of near-copies: score the stress corpora by their labels instead (`score CORPUS CLUSTERS`).
Needs numpy, numba, pyarrow, scipy and regex. `tokens` is the definition of the text rule;
set PUNCTUATION to none or all for those values of --punctuation.
This is a yardstick: lib/ must not share code with it.
"""

import argparse
import json
import os
import random
import sys
import unicodedata
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import count
from pathlib import Path

import numba
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import regex
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
ALONE = rf"[[[{UNSPACED}]&&\p{{L}}]\p{{Sm}}\p{{Sc}}\p{{So}}]"
WORD = rf"{ALONE}\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--{ALONE}]+"
SIGN = r"(?:[*/%^]|(?<!\p{Ll})\p{Pd}(?!\p{Ll}))"  # a dash that touches a cased letter is a hyphen
MARK = {
    "none": r"(*FAIL)",
    "numbers": rf"(?<=\d\s*){SIGN}|{SIGN}(?=\s*\p{{Sc}}?\.?\d)|(?<=\d)[.,:](?=\d)|(?<![\p{{L}}\p{{N}}.])\.(?=\d)",
    "all": r"[\p{P}\p{Sk}]",
}
TOKEN = {rule: regex.compile(rf"(?V1){WORD}|{mark}") for rule, mark in MARK.items()}
ASCII_TOKEN = {rule: regex.compile(rf"[a-z0-9]+|[$+<=>|~]|{mark}") for rule, mark in MARK.items()}
DASH = regex.compile(r"\p{Pd}")
PUNCTUATION = os.environ.get("PUNCTUATION", "numbers")
INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
AUDIT_SAMPLE = 20_000

Truth = dict[str, np.ndarray]


def tokens(text: str) -> list[str]:
    if text.isascii():
        return ASCII_TOKEN[PUNCTUATION].findall(text.lower())
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).casefold()
    return TOKEN[PUNCTUATION].findall(DASH.sub("-", unicodedata.normalize("NFKC", folded)))


@numba.njit
def shingle_hashes(words: np.ndarray, ngram: int) -> np.ndarray:
    width = min(ngram, len(words))
    hashes = np.empty(len(words) - width + 1, np.uint64)
    for start in range(len(hashes)):
        state = np.uint64(width)
        for word in words[start : start + width]:
            state = (state + np.uint64(word)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(29)
        hashes[start] = state
    return np.unique(hashes)


@numba.njit
def similar_pairs(items: np.ndarray, offsets: np.ndarray, threshold: float) -> np.ndarray:
    """Prefix filtering: two sets that reach the threshold share one of their rarest items."""
    sizes = np.diff(offsets)
    probed = sizes - np.ceil(threshold * sizes - 1e-9).astype(np.int64) + 1
    # Sets are taken smallest first, which allows a shorter indexed prefix (PPJoin).
    indexed = sizes - np.ceil(2 * threshold / (1 + threshold) * sizes - 1e-9).astype(np.int64) + 1
    head = np.full(items.max() + 1, -1, np.int32)
    older, owner, used = np.empty(indexed.sum(), np.int32), np.empty(indexed.sum(), np.int32), 0
    seen = np.full(len(sizes), -1, np.int32)
    pairs = [0][:0]
    for a in np.argsort(sizes):
        left = items[offsets[a] : offsets[a + 1]]
        left.sort()
        for position in range(probed[a]):
            link = head[left[position]]
            while link >= 0 and sizes[owner[link]] >= threshold * sizes[a] - 1e-9:
                b = owner[link]
                link = older[link]
                if seen[b] == a:
                    continue
                seen[b] = a
                right = items[offsets[b] : offsets[b + 1]]
                i = j = common = 0
                while i < len(left) and j < len(right):
                    x, y = left[i], right[j]
                    common += x == y
                    i += x <= y
                    j += y <= x
                if common / (len(left) + len(right) - common) >= threshold:
                    pairs.extend([np.int64(a), np.int64(b)])
            if position < indexed[a]:
                older[used], owner[used], head[left[position]] = head[left[position]], a, used
                used += 1
    return np.array(pairs, np.int64).reshape(len(pairs) // 2, 2)


def solve(corpus: Path, threshold: float = 0.8, ngram: int = 5) -> Truth:
    vocabulary: dict[str, int] = defaultdict(count(1).__next__)
    set_number: dict[bytes, int] = {}
    ids, set_of_row = [], []
    for batch in ds.dataset(corpus).to_batches(columns=["id", "text"]):
        for row_id, text in zip(batch["id"].to_pylist(), batch["text"].to_pylist()):
            # A row without tokens gets a word of its own, so it matches nothing.
            words = [vocabulary[word] for word in tokens(text or "") or [f" {len(ids)}"]]
            key = shingle_hashes(np.array(words), ngram).tobytes()
            set_of_row.append(set_number.setdefault(key, len(set_number)))
            ids.append(row_id)
    offsets = np.cumsum([0, *(len(key) // 8 for key in set_number)])
    _, shingle, frequency = np.unique(
        np.frombuffer(b"".join(set_number), np.uint64), return_inverse=True, return_counts=True
    )
    rarity = np.empty(len(frequency), np.int32)
    rarity[np.argsort(frequency, kind="stable")] = np.arange(len(frequency))
    pairs = similar_pairs(rarity[shingle], offsets, threshold)
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(set_number),) * 2)
    component = connected_components(graph, directed=False)[1]
    first_row = np.unique(set_of_row, return_index=True)[1]
    return {"id": np.array(ids), "component": component[set_of_row], "pair_rows": first_row[pairs]}


def load_truth(path: Path) -> Truth:
    if path.suffix == ".npz":
        return dict(np.load(path))
    table = ds.dataset(path).to_table(columns=["id", "label"])
    no_pairs = np.empty((0, 2), np.int64)
    return {"id": table["id"].to_numpy(), "component": table["label"].to_numpy(), "pair_rows": no_pairs}


def score(truth: Truth, clusters: Path) -> dict[str, float | None]:
    table = ds.dataset(clusters).to_table(columns=["id", "cluster_id"])
    cluster = np.unique(table["cluster_id"].to_numpy(), return_inverse=True)[1]
    cluster_of = dict(zip(table["id"].to_pylist(), cluster.tolist()))
    found = np.array([cluster_of.get(i, -1 - row) for row, i in enumerate(truth["id"].tolist())])
    if (found >= 0).sum() != len(table):
        raise ValueError("CLUSTERS repeats an id, or has one that the corpus lacks")
    pieces, piece_sizes = np.unique(np.stack([found, truth["component"]]), axis=1, return_counts=True)
    cluster_of_piece = np.unique(pieces[0], return_inverse=True)[1]
    largest_piece = np.zeros(cluster_of_piece.max() + 1, np.int64)
    np.maximum.at(largest_piece, cluster_of_piece, piece_sizes)
    components = len(np.unique(truth["component"]))
    left, right = found[truth["pair_rows"]].T
    return {
        "true_duplicates": len(found) - components,
        "duplicates_missed": len(piece_sizes) - components,
        "rows_wrongly_merged": int(len(found) - largest_piece.sum()),
        "near_pairs": len(left),  # pairs at or over the threshold whose shingle sets differ
        "near_pair_recall": round(float((left == right).mean()), 5) if len(left) else None,
    }


def audit(corpus: Path, output: Path, threshold: float = 0.8, ngram: int = 5) -> dict[str, int]:
    """Count faults by kind. Similarities are recomputed from the tokens themselves, on a sample."""
    source = ds.dataset(corpus).to_table(columns=["id", "text"])
    row_of = {row_id: row for row, row_id in enumerate(source["id"].to_pylist())}
    members = {m["id"]: m for m in ds.dataset(output / "clusters").to_table().to_pylist()}
    sizes = Counter(m["cluster_id"] for m in members.values())

    @lru_cache(64)
    def shingles(row_id: object) -> set[tuple[str, ...]]:
        words = tokens(source["text"][row_of[row_id]].as_py() or "")
        return set(zip(*(words[shift:] for shift in range(min(ngram, len(words))))))

    faults: Counter[str] = Counter()
    claims = [(p["id_a"], p["id_b"], p["similarity"]) for p in ds.dataset(output / "pairs").to_table().to_pylist()]
    for m in members.values():
        faults["wrong cluster_size"] += m["cluster_size"] != sizes[m["cluster_id"]] or m["cluster_size"] < 2
        faults["cluster_id is not the smallest id"] += m["cluster_id"] > m["id"] or m["cluster_id"] not in members
        if m["keep"]:
            faults["kept row names a keeper"] += m["duplicate_of"] is not None
        elif (keeper := members.get(m["duplicate_of"])) and keeper["keep"] and keeper["cluster_id"] == m["cluster_id"]:
            claims.append((m["id"], m["duplicate_of"], m["similarity"]))
        else:
            faults["dropped without a keeper"] += 1
    for a, b, claimed in sorted(random.Random(0).sample(claims, min(len(claims), AUDIT_SAMPLE))):
        left, right = shingles(a), shingles(b)
        actual = len(left & right) / max(1, len(left | right))
        faults["under the threshold"] += actual < threshold
        faults["wrong similarity"] += abs(actual - claimed) > 1e-6
    return dict(+faults)


def respell(corpus: Path, target: Path) -> None:
    letters = str.maketrans("0123456789", "ghijklmnop")  # some peers fold digits together
    numbers = count()
    word: dict[str, str] = defaultdict(lambda: f"q{next(numbers):x}".translate(letters))
    target.mkdir(parents=True)
    for path in sorted(corpus.glob("*.parquet")):
        table = pq.read_table(path, columns=["id", "text"])
        texts = [" ".join(word[token] for token in tokens(text or "")) for text in table["text"].to_pylist()]
        pq.write_table(table.set_column(1, "text", pa.array(texts)), target / path.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("verb", choices=["solve", "score", "audit", "respell"])
    parser.add_argument("paths", type=Path, nargs=2)
    parser.add_argument("--threshold", type=float, default=0.8)
    parser.add_argument("--ngram", type=int, default=5)
    args = parser.parse_args()
    first, second = args.paths
    if args.verb == "solve":
        np.savez_compressed(second, **solve(first, args.threshold, args.ngram))
    elif args.verb == "score":
        print(json.dumps(score(load_truth(first), second)))
    elif args.verb == "respell":
        respell(first, second)
    else:
        faults = audit(first, second, args.threshold, args.ngram)
        print(json.dumps(faults))
        sys.exit(bool(faults))


if __name__ == "__main__":
    main()
