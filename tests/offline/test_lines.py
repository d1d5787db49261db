"""`lines` numbers what can be probed, and patterns pick lines by their text."""
SOURCE = """
    volatile int total;
    int parse(int n)
    {
        total += n;
        /* nothing here */
        total  +=  2;
        return total;
    }
    int main(void) { return parse(1); }
"""
MOVED = "mkdir -p built/src; mv prog.c built/src; gcc -g built/src/prog.c -o prog; mv built moved"


def test_text(tool, build):
    assert tool("lines", build.c(SOURCE, "-g"), "parse").stdout.splitlines()[1:] == [
        "     0  int parse(int n)",
        "     1  {",
        "     2      total += n;",
        "            /* nothing here */",
        "     4      total  +=  2;",
        "     5      return total;",
        "     6  }",
    ]


def test_every_probe_in_json_is_accepted(tool, build):
    prog = build.c(SOURCE, "-g")
    for place, expected in (("parse:2+3", ["parse:2", "parse:4"]),
                            ("prog.c:5-7", ["prog.c:6", "prog.c:7"])):
        [listing] = tool.json("lines", prog, place)["listings"]
        probes = [line["probe"] for line in listing["lines"] if line["probe"]]
        assert probes == tool.planned(prog, *probes) == expected


def test_patterns_ignore_blanks(tool, build):
    prog = build.c(SOURCE, "-g")
    assert tool.planned(prog, "parse;total+=*") == ["parse:2", "parse:4"]
    assert tool.planned(prog, "prog.c;'*return total;'") == ["prog.c:7"]


def test_a_moved_tree(tool, build):
    prog = build.script(MOVED, {"prog.c": SOURCE}) / "prog"
    without = tool("lines", prog, "parse")
    assert "--source-dir" in without.stderr
    assert without.stdout.split()[2:] == ["0", "1", "2", "4", "5", "6"]
    assert "return total" in tool("lines", "--source-dir", "moved", prog, "parse").stdout
    assert tool.planned("--source-dir", "moved", prog, "parse;return*") == ["parse:5"]
