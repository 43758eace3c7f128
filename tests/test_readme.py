import re
import shlex
from pathlib import Path

from tests.files import lines_of, write_rows
from tests.reference import words

PROJECT = Path(__file__).parents[1]


def examples(language):
    (block,) = re.findall(f"```{language}\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)
    return block


def test_the_python_example_holds(spark):
    names = {"spark": spark}
    exec(examples("python"), names)
    assert names["result"].summary["dropped"] == 1


def test_the_first_example_is_the_one_that_the_manual_runs():
    assert examples("console") in (PROJECT / "docs/dedup.md").read_text()


def test_the_commands_write_what_the_readme_says(command, tmp_path):
    write_rows(tmp_path / "pages/part.parquet", [words(0, 100), words(0, 104)])
    for line in examples("sh").splitlines():
        arguments = [tmp_path / word if word.endswith("/") else word for word in shlex.split(line)[1:]]
        assert command(*arguments)[0] == 0
    assert [row["id"] for row in lines_of(tmp_path / "result/kept")] == [2]
    assert (tmp_path / "result/report.html").exists()


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_every_link_to_a_section_finds_its_heading():
    broken = []
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (name or page.name)).read_text(), re.MULTILINE)
            if anchor not in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]:
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [page.name for page in PROJECT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
