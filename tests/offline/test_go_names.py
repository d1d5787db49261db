"""Go's tables give the same functions as its symbols do, on each machine."""
import pytest

SOURCE = """
    package main

    type Box struct{ w int }
    type Tiny struct{ w int }
    type Crate struct { w int; *Box }

    //go:noinline
    func (b Box) Area(scale int) int  { return b.w * scale }
    func (t Tiny) Area(scale int) int { return t.w * scale }

    var shapes = []interface{ Area(int) int }{Box{1}, &Tiny{2}, &Crate{0, &Box{3}}}

    func main() { println(shapes[0].Area(1)) }
"""


@pytest.mark.machine("x86_64")
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_a_stripped_file_has_the_same_methods(build, tool, machine):
    builder = build.for_machine(machine)
    programs = [builder.go(SOURCE), builder.go(SOURCE, "-ldflags='-s -w'", name="stripped")]
    for prog in programs:
        names = tool("funcs", prog, "main.*Area").stdout.split()
        assert names == ["main.Box.Area", "main.Tiny.Area"]
    whole, stripped = (tool.json("run", "--dry-run", prog, "Area")["sites"] for prog in programs)
    assert [site["address"] for site in whole] == [site["address"] for site in stripped] != []
