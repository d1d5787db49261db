"""Values are the same whether the DWARF is whole, split into .dwo files or into type units."""
import pytest

from support import line_of

DEPOT = """
    namespace depot {
    struct Tag { int code; };
    struct Item {
        long id;
        Tag tag;
        long weigh(int by) const;
    };
    struct Hidden;
    Hidden* hide();
    inline int twice(int n) {
        int doubled = n * 2;
        return doubled;
    }
    }
"""
MAIN = """
    #include "depot.h"
    long total;
    namespace depot {
    long Item::weigh(int by) const { return id * by + tag.code; }
    long take(const Item& item, Hidden* hidden) {
        int price = twice(item.id) * 5;
        total += price;  // here
        return item.weigh(2) + !hidden;
    }
    }
    int main() {
        for (int i = 1; i <= 3; i++) depot::take({i, {60}}, depot::hide());
    }
"""
HIDDEN = """
    #include "depot.h"
    struct depot::Hidden { int first, secret; };
    depot::Hidden* depot::hide() { static Hidden one{1, 42}; return &one; }
"""
FILES = {"depot.h": DEPOT, "main.cpp": MAIN, "hidden.cpp": HIDDEN}
SPLIT_TYPES = "-gsplit-dwarf -fdebug-types-section"


def check_values(tool):
    line = f"main.cpp:{line_of(MAIN, '// here')}"
    run = tool.profile("./prog", "depot::take item.id item.tag.code hidden->secret",
                       f"{line} price", "depot::Item::weigh@main.cpp by tag.code",
                       "depot.h:12 doubled")
    assert run.values("item.id") == [1, 2, 3]
    assert run.values("item.tag.code") == run.values("tag.code") == [60] * 3
    assert run.values("hidden->secret") == [42] * 3
    assert run.values("price") == [10, 20, 30]
    assert run.values("doubled") == [2, 4, 6]
    assert "warning" not in run.stderr


@pytest.mark.parametrize("layout", [SPLIT_TYPES, "-gsplit-dwarf", "-fdebug-types-section"])
@pytest.mark.parametrize("version", [5, 4])
@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_layouts(tool, build, compiler, version, layout):
    build.script(f"""{compiler} -g -gdwarf-{version} {layout} -c main.cpp hidden.cpp
                     {compiler} main.o hidden.o -o prog""", FILES)
    check_values(tool)


@pytest.mark.parametrize("flags, afterwards", [
    ("-gz", ""),
    ("-gz=zlib-gnu", ""),
    ("", "for f in *.dwo; do objcopy --compress-debug-sections=zstd $f; done"),
    ("-gdwarf64", ""),
    # The binary's strings are then too few to hold the name of a copy.
    ("-fdebug-prefix-map=$PWD=.", ""),
    ("", "objcopy --only-keep-debug prog prog.debug; strip prog"),
])
def test_gccs_type_units_in_other_forms(tool, build, flags, afterwards):
    build.script(f"""g++ -g {SPLIT_TYPES} {flags} -c main.cpp hidden.cpp
                     g++ {flags} main.o hidden.o -o prog
                     {afterwards}""", FILES)
    check_values(tool)


def test_type_units_of_another_build_are_refused(tool, build):
    build.script(f"""g++ -g {SPLIT_TYPES} -c main.cpp hidden.cpp
                     g++ main.o hidden.o -o prog
                     g++ -g {SPLIT_TYPES} -Dprice=cost -c main.cpp""", FILES)
    error = tool("add", "-n", "./prog", "depot::take item.id", status=1).stderr
    assert "main.dwo is missing or belongs to another build" in error
