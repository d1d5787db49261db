"""Types that DWARF says are not laid out as in C. Ada has the most kinds of them."""
import pytest

ADA = """
    procedure Prog is
       type Row is array (5 .. 7) of Integer;
       type Table is array (1 .. 2, -1 .. 1) of Integer;
       type Any is array (Integer range <>) of Integer;
       type Bits is array (1 .. 8) of Boolean with Pack;
       type Money is delta 0.125 range 0.0 .. 100.0;
       type Biased is range 100 .. 103 with Size => 2;
       type Pair is record
          B : Biased;
          N : Integer range 0 .. 63;
       end record with Pack;
       procedure Take (R : Row; T : Table; A : Any; F : Bits; M : Money; P : Pair; N : Integer) is
       begin
          null;
       end Take;
    begin
       Take ((1, 2, 3), ((1, 2, 3), (4, 5, 6)), (7, 8), (others => True), 2.5, (102, 9), 42);
    end Prog;
"""


def holds_unavailable(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return isinstance(value, dict) and "unavailable" in value or any(map(holds_unavailable, inner))


@pytest.mark.host_only
@pytest.mark.needs("gnatmake")
def test_adas_values_are_right_or_unavailable(build, tool):
    prog = build.script("gnatmake -q -g -O0 prog.adb", {"prog.adb": ADA}) / "prog"
    [call] = tool.profile(prog, "prog__take $params r(6) t(2,-1)").trace
    values = call["args"]
    assert [key for key in values if holds_unavailable(values[key])] == ["f", "m", "p"]
    assert list(values["a"]) == ["P_ARRAY", "P_BOUNDS"]
    assert values["r"] == [1, 2, 3] and values["t"] == [[1, 2, 3], [4, 5, 6]]
    assert (values["r(6)"], values["t(2,-1)"], values["n"]) == (2, 4, 42)
