"""No view grows with the square of a recursion's depth."""
DEPTH = 4000
SOURCE = f"""
__attribute__((noipa)) int down(int n) {{ return n == 1 ? 1 : down(n - 1) + 1; }}
__attribute__((noipa)) int after(void) {{ return 0; }}
int main(void) {{ down({DEPTH}); return after(); }}
"""


def test_folded_chains_are_cut_and_keep_their_weight(build, tool):
    path = tool.profile(build.c(SOURCE, "-g -O0"), "down", "after").path
    done = tool("export", path, "--format", "folded", "--weight", "calls")
    weights = dict(line.rsplit(" ", 1) for line in done.stdout.splitlines())
    assert weights["down;" * 500 + "[deeper calls]"] == str(DEPTH - 500)
    assert weights["after"] == "1" and len(weights) == 502
    assert "cut at a depth of 500" in done.stderr and "3,500 calls" in done.stderr


def test_the_other_views_grow_with_the_calls_alone(build, tool):
    path = tool.profile(build.c(SOURCE, "-g -O0"), "down").path
    for words in ("report --tree", "report --tree --format json", "report --html -", "trace",
                  "export --format chrome"):
        assert len(tool(*words.split(), path).stdout) < 300 * DEPTH, words
