"""On a terminal, lines fit and long names can still be told apart."""
import re

import pytest

from support import TOOL

SOURCE = """
namespace company::product::storage {
struct a_first_kind_of_key;
struct another_kind_of_key;
template <class Key> struct Table {
    static int insert_or_update_in_place(int n) { return n; }
};
}
int main() {
    using namespace company::product::storage;
    return Table<a_first_kind_of_key>::insert_or_update_in_place(0) +
           Table<another_kind_of_key>::insert_or_update_in_place(0);
}
"""


@pytest.mark.needs("script")
@pytest.mark.parametrize("width", [80, 60, 40])
def test_lines_fit_and_names_differ(build, tool, width):
    program = build.cxx(SOURCE, "-g -O0 -std=c++17")
    tool("run", "-o", "rec", "--callers", program, "insert_or_update_in_place n")

    def shown(command):
        lines = tool.execute("script", "-qec", f"stty cols {width}; '{TOOL}' {command}",
                             "/dev/null", env={"NO_COLOR": 1}).stdout.splitlines()
        assert [line for line in lines if len(line) > width] == []
        return lines

    for command in ("report rec", "report rec --tree", "diff rec rec"):
        first, second = (re.split(r"  +", line)[-1] for line in shown(command)[1:3])
        assert first != second and "..." in first
    lines = shown("report rec --hist" + (" --slowest 2" if width == 80 else ""))
    assert len({line for line in lines if line.endswith("timed call")}) == 2
