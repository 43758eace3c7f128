"""Chats that share a long part, beside the same rows as plain text: python -m benchmarks.chats [--work FOLDER].

Questions and answers are paragraphs of `short`. The plain text of a chat is all its turns, joined. Such
texts all nearly match, which is the slowest input there is, so they run at the smaller size only. The harder mark is
the same text with the shared words shuffled anew in each row.
"""

import argparse
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measure import Table

SIZES = (20_000, 200_000)
SHARED_WORDS, QUESTION_WORDS, ANSWER_WORDS = 400, 12, 25
# Each makes the turns of a chat from the shared text, a question and an answer.
SHAPES = {
    "a system prompt": lambda shared, question, answer: {"system": shared, "user": question, "assistant": answer},
    "a passage": lambda shared, question, answer: {"user": f"{shared}\n{question}", "assistant": answer},
    "an answer": lambda shared, question, answer: {"user": f"{question}\n{answer}", "assistant": shared},
}


def write_chats(bench: Bench, shape: str, rows: int) -> Path:
    """With the columns `messages`, `text` and `unshared`."""
    path = bench.folder / "chats" / f"{shape} {rows}.parquet"
    if not path.exists():
        texts = ds.dataset(bench.corpus("full/short")).head(2 * rows)["text"].to_pylist()
        paragraphs, draw = [text.split() for text in texts], random.Random(0)
        words = [word for paragraph in paragraphs[:100] for word in paragraph if word.isalpha()][:SHARED_WORDS]
        own = [
            (" ".join(question[:QUESTION_WORDS]), " ".join(answer[:ANSWER_WORDS]))
            for question, answer in zip(paragraphs[:rows], paragraphs[rows:])
        ]
        chats = [SHAPES[shape](" ".join(words), *turns) for turns in own]
        columns = {
            "id": range(rows),
            "messages": [[{"role": role, "content": content} for role, content in chat.items()] for chat in chats],
            "text": ["\n".join(chat.values()) for chat in chats],
            "unshared": ["\n".join([" ".join(draw.sample(words, len(words))), *turns]) for turns in own],
        }
        path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), path, row_group_size=rows // 8)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".bench"))
    bench = Bench(parser.parse_args().work)
    table = Table("the chats share", "rows", "dropped", "seconds: as chats", "as text", "as text that shares nothing")
    for shape in SHAPES:
        for rows in SIZES:
            source = write_chats(bench, shape, rows)

            def seconds(column: str, source: Path = source) -> float:
                return bench.neardup("dedup", source, options=("--column", column)).seconds

            as_text = seconds("text") if rows == SIZES[0] else None
            unshared, as_chats = seconds("unshared"), seconds("messages")
            table.add(shape, rows, bench.summary()["dropped"], as_chats, as_text, unshared)


if __name__ == "__main__":
    main()
