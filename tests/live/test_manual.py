"""Runs the manual's sessions on the example programs, page by page."""
import os
import re

import pytest

from support import ROOT, TOOL

PAGES = ["README.md"] + [f"Documentation/{name}.md"
                         for name in ("tutorial", "recipes", "migrating", "troubleshooting")]
# Paths, and what depends on how long things took: units, and which calls were the slowest.
VARYING = r"\S*/\S*|\b([num]?s|FREIGHT)\b|.*below the resolution.*"

pytestmark = pytest.mark.host_only


@pytest.fixture
def shell(build, tool):
    directory = build.c((ROOT / "tools/demo/shop.c").read_text(), name="shop").parent
    build.c((ROOT / "tools/demo/depot.c").read_text(), "-g -O2 -pthread", name="depot")
    (directory / "bin").mkdir()
    (directory / "bin/uprobe-count").symlink_to(TOOL)
    path = {"PATH": f"{directory}/bin:{os.environ['PATH']}"}
    return lambda line, status=0: tool.execute(
        "bash", "-c", f"exec {line.removeprefix('sudo ')} 2>&1", env=path, status=status).stdout


def words_of(output):
    return set(re.findall(r"\b[A-Za-z_]+\b", re.sub(VARYING, "", output)))


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_sessions(shell, page):
    sessions = re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(sessions), re.M)
    assert steps
    for command, shown in steps:
        printed = shell(command, status=1 if shown.startswith("error:") else 0)
        assert words_of(shown) <= words_of(printed), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", ["uprobe-count.1", "uprobe-count-probes.7"])
def test_a_man_pages_examples(shell, page):
    section = (ROOT / "man" / page).read_text().split(".SH EXAMPLES")[1].split(".SH")[0]
    plain = section.replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\&", "")
    commands = re.findall(r"^(?:uprobe-count |\./).*", plain, re.M)
    assert commands
    for command in commands:
        assert shell(command)
