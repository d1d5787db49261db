"""The types f32, f64 and char, and the symbols that pointers lead to."""
import re

import pytest

SOURCE = r"""
    #define KEEP __attribute__((noipa))
    struct sample { float ratio; char grade[4]; double mass; };
    struct hook { void (*run)(void); long *count; };
    long counts[4];
    static KEEP void on_tick(void) { counts[0]++; }
    KEEP void weigh(void *sample, int letter) { counts[1]++; }
    KEEP void attach(struct hook *hook, long *count) { counts[2]++; }
    int main(void) {
        long own;
        weigh(&(struct sample){0.1f, "ab", -2.5}, 'x');
        weigh(&(struct sample){0.4f, "\n", 4}, 0);
        attach(&(struct hook){on_tick, counts}, &counts[2]);
        attach(&(struct hook){0, &own}, &own);
    }
"""


def test_floats_and_characters_in_memory(build, tool):
    rec = tool.profile(build.c(SOURCE), "weigh ratio=+0($arg1):f32 mass=+8($arg1):f64 letter:char "
                       "first=+4($arg1):char grade=+4($arg1):char[4] pair=sample:f32[1]")
    assert [call["args"] for call in rec.trace] == [
        {"ratio": 0.1, "mass": -2.5, "letter": "x", "first": "a", "grade": "ab", "pair": [0.1]},
        {"ratio": 0.4, "mass": 4, "letter": "\0", "first": "\n", "grade": "\n", "pair": [0.4]}]
    assert "letter='x', first='a', grade=\"ab\"" in tool("trace", rec.path).stdout
    for condition, mass in (("first == 'a' && ratio == 0.1", -2.5), ("letter == 0", 4), ("1", 1.5)):
        [row] = tool.json("report", rec.path, "--where", condition, "--sum", "mass")["probes"]
        assert row["sums"] == {"mass": mass}


def test_bits_that_are_no_float_are_refused(build, tool):
    prog = build.c(SOURCE)
    for value, expected in (("$arg1:f64", "+0($arg1):f64"), ("sample:f32", "sample:f32[1]"),
                            ("letter:f64", "does not have the size")):
        assert expected in tool("run", "--dry-run", prog, f"weigh {value}", status=125).stderr


@pytest.mark.parametrize("flags", ["-g -O2", "-g -O2 -no-pie"])
def test_a_pointer_shows_its_symbol_without_the_binary(build, tool, flags):
    prog = build.c(SOURCE, flags)
    rec = tool.profile(prog, "attach *hook count")
    prog.unlink()
    named, plain = re.sub(r"0x\w+", "P", tool("trace", rec.path).stdout).splitlines()
    assert "attach(*hook={run=P <on_tick>, count=P <counts>}, count=P <counts+16>)" in named
    assert "attach(*hook={run=P, count=P}, count=P)" in plain
    assert all(re.fullmatch(r"0x\w+", address) for address in rec.values("count"))
    assert len(tool.figures(rec.path, "--where", 'hook->run ~ "on_*"').trace) == 1
