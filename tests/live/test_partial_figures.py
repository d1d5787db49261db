"""Figures that are of less than they seem say so."""
import json
import shutil

import pytest

SOURCE = r"""
#include <stdlib.h>
__attribute__((noipa)) int tick(int x) { return x + 1; }
int main(int argc, char **argv) {
    for (int x = 0; x < (argc > 1 ? atoi(argv[1]) : 10); x++) tick(x);
}
"""


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -O2")


def test_calls_under_different_filters_stay_apart(prog, tool):
    whole = tool.profile(prog, "tick x").path
    some = tool.profile(prog, "tick x", options=["--filter", "x > 7"]).path
    assert tool.figures(whole, some).calls == {"tick": 10, "tick [x > 7]": 2}
    assert '"incomplete"' in json.dumps(tool.json("diff", whole, some))


def test_missing_pages_are_noticed(prog, tool):
    path = tool.profile(prog, "tick").path
    max(path.glob("part-0/cpu-*.pages"), key=lambda file: file.stat().st_size).unlink()
    assert not tool.figures(path).row("tick")["calls_exact"]
    assert "pages are missing" in tool("report", path).stdout


def test_a_missing_rank_and_a_copy_are_noticed(prog, tool):
    job = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2,
           "PMIX_NAMESPACE": tool.directory.name}
    tool("run", "-o", "rec", prog, "tick", env=job)
    assert "1 of the job's 2 ranks" in tool("report", "rec").stdout
    shutil.copytree(tool.directory / "rec", tool.directory / "copy")
    assert "count twice" in tool("report", "rec", "copy").stdout


def test_a_tree_after_an_overflow_is_a_lower_bound(prog, tool):
    tool("add", "--buffer-size", "16K", prog, "tick")
    tool.execute(prog, 3000)
    assert tool.figures().calls == {"tick": 3000}
    assert not tool.json("report", "--tree")["tree"][0]["calls_exact"]
    assert "still exact" not in tool("report", "--tree").stdout


def test_a_deleted_probe_is_said_to_be_partial(prog, tool):
    tool("add", prog, "tick", "main")
    tool.execute(prog)
    assert "partial" not in tool("trace").stderr
    tool("del", "tick")
    for words in ("trace", "report --format csv", "export -o a.json", "export -o a.folded",
                  "export -o a.dat"):
        assert "tick: partial: stopped after" in tool(*words.split()).stderr, words


def test_counts_have_no_histogram_or_slowest_calls(prog, tool):
    path = tool.profile(prog, "tick", options=["--count"]).path
    text = tool("report", path, "--hist", "--slowest", 3).stdout
    assert "Nothing to show for --hist and --slowest: these probes only count" in text
    assert "Nothing to show" not in tool("report", path).stdout


def test_a_rise_that_overflows_the_buffer_still_fails_the_gate(prog, tool):
    before = tool.profile(prog, "tick", options=["--count"]).path
    after = tool.profile(prog, "tick", options=["--count"], command=[prog, 500]).path
    manifest = after / "part-0/part.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"lost_events": 9}))
    assert "rose" in tool("diff", before, after, "--fail-above", "10", status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_probe_file_as_windows_saves_it(prog, tool, encoding):
    (tool.directory / "probes").write_bytes("tick\N{NO-BREAK SPACE}x\r\n".encode(encoding))
    assert tool.profile(prog, options=["-f", "probes"]).values("x") == list(range(10))
