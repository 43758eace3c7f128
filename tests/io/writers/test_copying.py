"""The parts of a copy whose work must not grow with the files that came before."""

import json
from pathlib import Path
from types import SimpleNamespace

from neardup.io.fs import filesystem_for
from neardup.io.writers.copying.delivery import delivered, drafts_for
from neardup.io.writers.copying.side_files import side_files


def test_a_delivered_file_leaves_no_folder_for_the_next_delivery_to_walk(tmp_path):
    folder = f"file://{tmp_path}/kept"
    with drafts_for(folder) as drafts:
        for name in "a/b/1.txt", "a/c/2.txt", "3.txt":
            (drafts / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).write_text(name)
            assert list(delivered(drafts, folder)) == [] == list(drafts.iterdir())
            assert Path(tmp_path, "kept", name).read_text() == name


def test_side_files_in_many_folders_get_their_own_counts_from_a_few_passes_over_the_files(tmp_path):
    class Counts(dict):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    counts = Counts({f"{number}/train.jsonl": (100, number) for number in range(30)})
    filesystem, entries = filesystem_for(None, str(tmp_path)), []
    for number in range(30):
        path = f"{tmp_path}/{number}/dataset_info.json"
        filesystem.write_bytes(path, json.dumps({"splits": [{"name": "train", "num_examples": 100}]}).encode())
        entries.append(filesystem.entry(path))
    listing = SimpleNamespace(
        passed_over=entries, filesystem=filesystem, name_of=lambda file: file.path.removeprefix(f"{tmp_path}/")
    )
    mended = [json.loads(content) for _, content in side_files(listing, counts, None)]
    assert [info["splits"][0]["num_examples"] for info in mended] == list(range(30)) and counts.passes <= 2
