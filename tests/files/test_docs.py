"""The docs' links, anchors and source paths lead somewhere, and nothing is missing from their two maps."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
TOP_FOLDERS = (".ci", "bench", "completions", "docs", "packaging", "scripts", "src", "tests", "web")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    """The page without its fenced blocks, which show output and other people's files."""
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link or image."""
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def broken_links(page):
    return [f"{path.name}#{anchor}" for path, anchor in links(page)
            if not path.exists() or (anchor and anchor not in anchors(path))]


def missing_paths(page):
    """Paths in code spans start at the repository's root or in src/. Capitals mark a placeholder, as in src/NAME/."""
    bases = {folder.name: SOURCE for folder in SOURCE.iterdir()} | dict.fromkeys(TOP_FOLDERS, ROOT)
    words = (word for span in re.findall(r"`([^`]*)`", prose(page)) for word in span.split())
    paths = (re.fullmatch(r"([\w.]+)/[\w./*-]*", word) for word in words)
    return [path[0] for path in paths if path and path[1] in bases and not re.search(r"/[A-Z]+(/|$)", path[0])
            and not any(bases[path[1]].glob(path[0]))]


@each_page
def test_links_and_anchors_exist(page):
    assert broken_links(page) == []


@each_page
def test_source_paths_exist(page):
    assert missing_paths(page) == []


def test_the_checks_find_what_is_broken(folder):
    page = folder / "page.md"
    page.write_text("# The `--for` option\n[a](#the---for-option) [b](page.md#gone) [c](gone.md) [d](https://a.b/c)\n"
                    "`src/base/` `base/error.h` `base/gone.h` `scripts/gone --all` `src/NAME/` `/proc/PID/maps`\n"
                    "```\n# Gone\n[e](fenced.md)\n```\n")
    assert broken_links(page) == ["page.md#gone", "gone.md#"]
    assert missing_paths(page) == ["base/gone.h", "scripts/gone"]


def test_pages_that_the_code_names_exist():
    files = [ROOT / "dev", *(path for top in ("src", "web", "scripts", "docs/man") for path in (ROOT / top).rglob("*"))]
    named = {page for path in files if path.is_file()
             for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_the_architecture_page_names_every_folder():
    """It describes the arch folders, and those of the runtimes, once for all."""
    text = (DOCS / "internals" / "architecture.md").read_text()
    folders = {path.parent.relative_to(SOURCE) for path in SOURCE.rglob("*.[ch]")}
    own_rows = [folder for folder in folders if not {"arch", "runtimes"} & set(folder.parts)]
    assert sorted(str(folder) for folder in own_rows if f"`{folder}/`" not in text) == []
