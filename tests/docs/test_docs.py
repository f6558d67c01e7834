"""The docs' links, and the paths that docs and comments name, lead to something that exists."""

import re
from pathlib import Path

import pytest

from harness import ROOT

pytestmark = pytest.mark.without_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FOLDERS = "benchmarks cmake converter docs examples gpu kernels python runtime tests tools".split()
SOURCES = {".c", ".cmake", ".comp", ".cpp", ".fbs", ".glsl", ".h", ".hpp", ".inc", ".py", ".txt"}
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page: Path) -> list[str]:
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def is_broken(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


@EVERY_PAGE
def test_links_lead_to_a_file_and_a_heading(page):
    assert [link for link in relative_links(page) if is_broken(page, link)] == []


@EVERY_PAGE
def test_named_paths_exist(page):
    paths = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w./-]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in relative_links(PAGES[0])}
    assert [page for page in PAGES[1:] if page not in listed] == []


def test_pages_that_the_code_names_exist():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix in SOURCES]
    named = {
        (file, page)
        for file in [ROOT / "dev", *files]
        for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())
    }
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []
