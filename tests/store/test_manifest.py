import json
import shutil
from itertools import combinations

import pytest

import neardup
from neardup.settings.match import MatchOptions
from neardup.settings.stores import STORED_SETTINGS, UpdateOptions
from neardup.store import tables
from neardup.store.layouts import first_layout
from neardup.store.manifest import Store
from neardup.store.state import TABLES, Manifest
from tests.reference import words


def store_with(folder, **options):
    """Only its manifest, which is all that settings need."""
    layout = first_layout(None, UpdateOptions.of(batch_id="1", **options))
    Store(None, str(folder)).commit(Manifest(layout=layout, tables={"rows": ["some"]}))
    return Store(None, str(folder))


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "records", "threshold": "0.7", "ngram": 4, "numbers_must_match": True},
        {"column": ["name", "city"], "unit": "word", "threshold": 0.5},
        {"method": "cosine", "threshold": 0.9, "column": "v"},
        {"method": "hamming", "max_distance": 5},
        {"method": "simhash", "max_distance": 6},
        {"bands": 20, "rows_per_band": 5, "within": "shop"},
    ],
)
def test_any_subset_of_a_stores_own_settings_is_accepted(tmp_path, options):
    store = store_with(tmp_path, **options)
    stored = store.state.layout.settings
    for names in (names for size in range(len(options) + 1) for names in combinations(options, size)):
        given = {name: options[name] for name in names}
        for asked in (UpdateOptions.of(batch_id="2", **given), MatchOptions.of(**given)):
            settled = store.with_stored_settings(asked).model_dump(mode="json", include=set(STORED_SETTINGS))
            assert settled.items() <= stored.items()
    with pytest.raises(neardup.InputError, match="built with --seed 1, not 2"):
        store.with_stored_settings(UpdateOptions.of(batch_id="2", seed="2"))


def test_options_that_no_store_completes_are_still_judged(tmp_path):
    with pytest.raises(neardup.InputError, match="hamming needs --max-distance"):
        Store(None, str(tmp_path)).with_stored_settings(UpdateOptions.of(batch_id="1", method="hamming"))
    with pytest.raises(neardup.InputError, match="--threshold is 7"):
        UpdateOptions.of(batch_id="1", threshold=7)


@pytest.fixture(scope="module")
def whole(spark, tmp_path_factory):
    """With bands that nothing would derive."""
    folder = tmp_path_factory.mktemp("store")
    rows = spark.createDataFrame([(row, words(row // 2 * 99, row // 2 * 99 + 60)) for row in range(8)], ["id", "text"])
    neardup.update(rows, str(folder), batch_id="1", bands=7, rows_per_band=2)
    manifest = json.loads((folder / "commits/0000000001.json").read_text())
    manifest["layout"]["settings"] |= {"bands": None, "rows_per_band": None}
    (folder / "commits/0000000001.json").write_text(json.dumps(manifest))
    return folder


def test_the_stored_bands_are_used_whatever_would_be_derived(whole, frame):
    result = neardup.match(frame([words(0, 61)]), str(whole), bands=7)
    assert [line["reference_id"] for line in result.matches.collect()] == [0]
    assert Store(None, str(whole)).state.layout.method().bands == 7


@pytest.mark.parametrize("table", ["rows", "keys", "changes"])
def test_a_missing_file_fails_whatever_reads_its_table(spark, whole, tmp_path, table):
    folder = shutil.copytree(whole, tmp_path / "store")
    lost = min(folder.glob(f"segments/*/{table}/*.parquet"))
    lost.with_name("part-of-another-size.parquet").write_bytes(lost.read_bytes()[1:])
    for _ in ("with a stray file in its place", "with nothing there"):
        lost.unlink(missing_ok=True)
        store = Store(spark, str(folder))
        with pytest.raises(neardup.InputError, match=f"is not whole: segments/.*/{table} does not hold"):
            [tables.read_table(store, store.state, name) for name in TABLES]
        with pytest.raises(neardup.InputError, match="is not whole"):
            neardup.status(None, str(folder))
        lost.with_name("part-of-another-size.parquet").unlink(missing_ok=True)


def test_lost_manifests_do_not_make_a_new_store(whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "store")
    (folder / "segments/0000000002-of-a-later-commit").mkdir()
    shutil.rmtree(folder / "commits")
    with pytest.raises(neardup.InputError, match=r"0000000001\.json is missing"):
        Store(None, str(folder))
