"""Every relative link leads to a file, and to a heading in it."""

import re

import pytest

import manual

DOCS = sorted(str(path.relative_to(manual.ROOT)) for path in manual.ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", *DOCS]


def prose(path):
    return manual.FENCE.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    page = manual.ROOT / name
    links = [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    assert [link for link in links if not resolves(page, link)] == []
