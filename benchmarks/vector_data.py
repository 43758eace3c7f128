"""The real data of the vector benchmarks. Run alone, it only writes the sentence embeddings.

    python benchmarks/vector_data.py WORK ROWS

Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT licence) comes from Debian's dataset-fashion-mnist.
The sentences are Debian's one-line package descriptions. Embedding them needs onnxruntime, tokenizers<1 and
huggingface_hub, and downloads all-MiniLM-L6-v2, in its form with 8-bit weights.
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

IMAGES = Path("/usr/share/datasets/fashion-mnist")
MODEL = "Xenova/all-MiniLM-L6-v2"


def images(rows: int) -> np.ndarray:
    """Up to 70,000 images, as 784 grey levels each."""
    files = [IMAGES / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    pixels = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
    return np.frombuffer(pixels, np.uint8).reshape(-1, 784)[:rows]


def image_hashes(rows: int) -> np.ndarray:
    """Difference hashes: whether each of 8 x 9 cells is brighter than the one on its left, as 8 bytes an image."""
    cells = images(rows).reshape(-1, 28, 28)[:, 2:26, :27].reshape(-1, 8, 3, 9, 3).sum(axis=(2, 4))
    return np.packbits((cells[:, :, 1:] > cells[:, :, :-1]).reshape(-1, 64), axis=1)


def sentence_embeddings(work: Path, rows: int) -> np.ndarray:
    saved = work / f"sentences-{rows}.npy"
    if not saved.exists():
        np.save(saved, _embed(_descriptions(rows)))
    return np.load(saved)


def _descriptions(rows: int) -> list[str]:
    """Runs of 50 packages, spread over the list: its neighbours often describe themselves alike."""
    listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
    texts = list(dict.fromkeys(re.findall(r"^Description(?:-en)?: (.+)$", listing, re.MULTILINE)))
    if rows > len(texts):
        sys.exit(f"apt knows only {len(texts):,} different descriptions: ask for fewer rows.")
    starts = np.linspace(0, len(texts) - 50, -(-rows // 50)).astype(int)
    return [text for start in starts for text in texts[start : start + 50]][:rows]


def _embed(texts: list[str]) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    options = SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options)
    tokenizer.no_padding()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    # Texts of one length need no padding.
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, len(rows) // 64 + 1):
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    sentence_embeddings(Path(sys.argv[1]), int(sys.argv[2]))
