"""The manual names only what exists, and leaves no command out."""
import re

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("Documentation/*.md"))]


def long_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.fixture
def helps(tool):
    return {name: tool("help", name).stdout for name in tool("help", "--names").stdout.split()}


def test_the_main_man_page_lists_every_command(helps):
    section = (ROOT / "man/uprobe-count.1").read_text().split(".SH COMMANDS")[1].split(".SH ")[0]
    assert sorted(re.findall(r"^\.TP\n\.B (\w+)", section, re.M)) == sorted(helps)


@pytest.mark.needs("man")
def test_man_pages_render_cleanly_and_agree_with_help(tool, tmp_path, helps):
    def rendered(path):
        done = tool.execute("man", "--warnings", "-l", path,
                            env={"LC_ALL": "C.UTF-8", "MANWIDTH": 1000})
        assert done.stderr == ""
        return done.stdout

    for name, text in helps.items():
        (tmp_path / "page.1").write_text(tool("help", "--man", name).stdout)
        assert long_options(rendered("page.1")) == long_options(text)
    known = long_options(" ".join(helps.values())) | {"--version"}
    for page in ROOT.glob("man/*"):
        assert long_options(rendered(page)) <= known


def test_commands_in_the_manual_use_real_options(helps):
    used = [(page.name, name, option) for page in PAGES
            for name, rest in re.findall(r"uprobe-count (\w+) ([^`|\n]*)", page.read_text())
            if name in helps for option in long_options(f" {rest} ".split(" -- ")[0])]
    assert used
    assert [use for use in used if use[2] not in long_options(helps[use[1]])] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        assert not heading or heading in anchors(path)


def test_every_page_is_listed():
    names = {page.name for page in PAGES} - {"README.md"}
    assert [name for name in names if f"{name})" not in (ROOT / "README.md").read_text()] == []
