import re

import pytest

from manual.pages import PAGES, ROOT, name, prose


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_relative_links_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


@pytest.mark.parametrize(("index", "pattern"), [("docs/README.md", "*.md"), ("specs/README.md", "*.yaml")])
def test_an_index_lists_everything_beside_it(index, pattern):
    page = ROOT / index
    assert {path.name for path in page.parent.glob(pattern)} - {page.name} <= set(links(page))


def test_every_picture_is_shown():
    shown = {(page.parent / link).resolve() for page in PAGES for link in links(page)}
    assert set(ROOT.glob("docs/images/**/*.png")) <= shown
