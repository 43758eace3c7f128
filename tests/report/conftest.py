import contextlib
import io
import random
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from neardup import cli
from tests.reference import tangled_texts, words

THAI = "บริษัทขอแจ้งให้ทราบว่าพัสดุของท่านได้ออกจากคลังสินค้าแล้วและจะจัดส่งถึงบ้านภายในวัน{}นี้ กรุณาเตรียมบัตรประชาชนเพื่อรับพัสดุ"
MARKUP = '</p></script><script>window.ran = 1</script><img src="absent.png" onerror="window.ran = 1"> {{ 7 * 7 }} &amp;'
FORMULA = '=SUM(1,2) "quoted",\nsecond line'


@pytest.fixture(scope="package")
def reported(spark, tmp_path_factory):
    """One dedup and its report. The first rows are plain words, for which tests/reference.py has the answers."""
    folder, chance = tmp_path_factory.mktemp("reported"), random.Random(5)
    plain = tangled_texts(chance, 150)
    # So many links that the run lists only a spanning forest of them.
    plain += [f"{words(9000, 9100)} {words(10 * n, 10 * n + 1 + n % 7)}" for n in range(2000, 2120)]
    texts = {f"row{number}": text for number, text in enumerate(plain)}
    labels = {name: str((text or " ").split(" ")[0])[:-1] + str(chance.randrange(2)) for name, text in texts.items()}
    labels = {name: label for name, label in labels.items() if chance.random() < 0.8}
    special = {
        "<b>markup</b>": f"{MARKUP} {words(7000, 7040)} one",
        "=1+1": f"{MARKUP} {words(7000, 7040)} two",
        "formula": f"{FORMULA} {words(8000, 8040)}",
        "formula-copy": f"{FORMULA} {words(8000, 8040)}",
        "thai-a": THAI.format("จันทร์"),
        "thai-b": THAI.format("ศุกร์"),
        "12": f"{words(30000, 31000)} heron {words(31000, 32000)} before",
        "112": f"{words(30000, 31000)} heron {words(31000, 32000)} after",
        "120": "A kestrel, with 12 others, is like no other row",
        "blank": " ",
        # Only neighbours match.
        **{f"chain-{number}": words(40000 + 6 * number, 40080 + 6 * number) for number in range(5)},
    }
    rows = texts | special
    sites = ["<i>north</i>" if number % 3 else None for number in range(len(rows))]
    table = pa.table({"id": list(rows), "text": list(rows.values()), "site": sites})
    source, output = folder / "rows.parquet", folder / "out"
    pq.write_table(table, source)
    lines = [f"{name},{label}\n" for name, label in (labels | {"unknown": "x", "thai-a": ""}).items()]
    (folder / "labels.csv").write_text("id,label\n" + "".join(lines))

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert cli.run(["dedup", str(source), str(output)]) == 0
        before = {path: path.read_bytes() for path in output.rglob("*") if path.is_file()}
        assert cli.run(["report", str(output), "--by", "site", "--labels", str(folder / "labels.csv")]) == 0
    return SimpleNamespace(
        output=output,
        table=table,
        plain=texts,
        rows=rows,
        labels=labels,
        before=before,
        printed=printed.getvalue(),
        clusters=pq.read_table(output / "clusters").to_pylist(),
    )
