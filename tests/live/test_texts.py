"""C's strings at the edges of memory, and the string classes of C++."""
import pytest

from support.machine import per_machine

C_STRINGS = r"""
    #include <string.h>
    #include <sys/mman.h>
    static char zeros[256];
    __attribute__((noipa)) void say(const char *text) {}
    int main(void) {
        char *page = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(page, 4096);
        page += 4096;
        munmap(page + 4096, 4096);
        say(strcpy(page + 4096 - 3, "hi"));
        say(strcpy(page, "first"));
        say(page + 4095);
        say(zeros + 100);
        say((char[256]){0} + 100);
        say(0);
        say(page + 4096);
        say((char *)-1);
        say(memset(page + 100, 'x', 64));
        say(memset(page + 100, 'y', 65));
    }
"""


def test_null_empty_unreadable_and_cut_short_differ(build, tool):
    texts = tool.profile(build.c(C_STRINGS), "say text").values("text")
    # arm64's kernel does not finish a word that runs past the end of readable memory.
    assert texts[0] in per_machine(x86_64=["hi"], aarch64=[{"truncated": "h"}, {"truncated": ""}])
    assert texts[1:6] == ["first", "", "", "", None]
    assert all("unreadable" in text["unavailable"] for text in texts[6:8])
    assert texts[8:] == ["x" * 64, {"truncated": "y" * 64}]


@pytest.mark.parametrize("limit, shown", [(3, {"truncated": "yyy"}), (511, "y" * 65)])
def test_the_limit_is_settable(build, tool, limit, shown):
    run = tool.profile(build.c(C_STRINGS), "say text", options=["--string-limit", limit])
    assert run.values("text")[-1] == shown


CLASSES = r"""
    #include <string>
    #include <string_view>
    #ifdef __clang__
    #define KEEP __attribute__((noinline))
    #else
    #define KEEP __attribute__((noipa))
    #endif
    volatile long sink;
    struct Named { std::string name; };
    struct Item : Named {
        int weight;
        KEEP void weigh(std::string_view unit, std::string note) const {
            sink = weight + unit.size() + unit[0] + note.size();
        }
    };
    int main() {
        Item{{"nut"}, 3}.weigh(std::string_view("grams", 1), "");
        Item{{std::string(40, 'b')}, 4}.weigh("kg", std::string(99, 'n'));
    }
"""


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), ("g++", "-O2 -D_GLIBCXX_USE_CXX11_ABI=0"),
    ("clang++-16", "-O2"), ("clang++-16", "-O1 -stdlib=libc++ -fstandalone-debug -static")])
def test_string_classes(build, tool, compiler, flags):
    program = build.cxx(CLASSES, f"-g -std=c++17 {flags}", compiler)
    run = tool.profile(program, "Item::weigh name *this unit note")
    assert [record["args"] for record in run.trace] == [
        {"name": "nut", "*this": {"name": "nut", "weight": 3}, "unit": "g", "note": ""},
        {"name": "b" * 40, "*this": {"name": "b" * 40, "weight": 4}, "unit": "kg",
         "note": {"truncated": "n" * 64}}]
