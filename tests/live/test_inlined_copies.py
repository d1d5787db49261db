"""An exact name counts each call once, whatever the compiler made of the function."""
import pytest

UNROLLED = """
    volatile int sink;
    static inline int square(int x)
    {
        sink = x;
        return x * x;
    }
    __attribute__((noipa)) int thrice(int base)
    {
        int sum = 0;
        for (int i = 0; i < 3; i++)
            sum += square(base + i);
        return sum;
    }
    int main(void) { return thrice(1) + thrice(4) != 91; }
"""

SPLIT = """
    volatile int sink;
    __attribute__((noipa)) void note(int v) { sink += v; }
    int drain(int n) {
        if (__builtin_expect(n < 3, 1)) return 0;
        note(n); note(n + 1); note(n + 2); note(n + 3); note(n + 4);
        note(n + 5); note(n + 6); note(n + 7); note(n + 8); note(n + 9);
        return n;
    }
    __attribute__((noipa)) int nearby(int n) { return drain(n) + 1; }
    int (*volatile by_pointer)(int) = drain;
    int main(void) {
        for (int n = 1; n <= 4; n++) sink += nearby(n) + by_pointer(n);
    }
"""

HEADER = """
    extern volatile int sink;
    static inline void bump(int by)
    {
        sink += by;
    }
"""
USER = '#include "bump.h"\nvoid {0}(int n) {{ bump(n); }}\n'
MAIN = """
    #include "bump.h"
    volatile int sink;
    void one(int), two(int);
    void (*volatile real)(int) = bump;
    int main(void) { one(1); two(2); two(3); real(4); }
"""
FILES = {"bump.h": HEADER, "one.c": USER.format("one"), "two.c": USER.format("two"), "main.c": MAIN}


def test_copies_in_an_unrolled_loop(tool, build):
    prog = build.c(UNROLLED, "-g -O3")
    assert tool.profile(prog, "square").counts("square") == (6, 0)


def test_a_split_function_counts_at_its_heads(tool, build):
    prog = build.c(SPLIT)
    assert b"drain.part" in prog.read_bytes()
    assert tool.profile(prog, "drain", "drain:2").calls == {"drain": 8, "drain:2": 4}


@pytest.mark.parametrize("compiler", ["gcc", "gcc -gdwarf-4", "gcc -flto", "gcc -gsplit-dwarf",
                                      "clang-16", "clang-16 -flto=thin"])
def test_a_header_function_is_one_row_over_all_units(tool, build, compiler):
    prog = build.script(f"{compiler} -g -O2 -c *.c; {compiler} -g -O2 *.o -o prog", FILES) / "prog"
    assert tool.profile(prog, "bump", "bump.h:4").calls == {"bump": 4, "bump.h:4": 4}


def test_options_choose_whether_copies_count(tool, build):
    prog = build.script("gcc -g -O2 *.c -o prog", FILES) / "prog"
    assert tool.profile(prog, "bump", options=["--no-inlines"]).calls == {"bump": 1}
    assert tool.profile(prog, "bum?").calls == {"bump": 1}
    assert tool.profile(prog, "bum?", options=["--inlines"]).calls == {"bump": 4}


DECLARED = {
    "body.c": "volatile int sink; void bump(int by) { sink += by; }",
    "calls.c": """
        extern volatile int sink;
        void bump(int);
        static inline int twice(int n) { sink = n; return 2 * n; }
        void calls(int n) { bump(twice(n)); }
    """,
    "both.c": """
        extern volatile int sink;
        void bump(int);
        extern inline __attribute__((gnu_inline)) void bump(int by) { sink += by; }
        void (*volatile real)(int) = bump;
        void inlines(int n) { bump(n); real(n); }
    """,
    "main.c": "void calls(int), inlines(int); int main(void) { calls(1); inlines(2); }",
}


@pytest.mark.parametrize("compiler", ["gcc", "gcc -std=c89 -Dinline=__inline__", "clang-16"])
def test_only_a_unit_that_merely_declares_a_function_is_passed_over(tool, build, compiler):
    prog = build.script(f"{compiler} -g -O2 *.c -o prog", DECLARED) / "prog"
    calls = tool.profile(prog, "bump", "twice").calls
    assert calls == {"bump@body.c": 2, "bump@both.c": 1, "twice": 1}


ALIASED = {
    "bump.h": "extern volatile int sink; inline void bump(int by) { sink += by; } void lift(int);",
    "body.c": r"""
        #include "bump.h"
        volatile int sink;
        extern void bump(int);
        asm(".globl lift\n.set lift, bump");
        void near(int n) { lift(n); bump(n); }
    """,
    "main.c": '#include "bump.h"\nvoid near(int); int main(void) { near(1); lift(2); bump(3); }',
}


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_an_alias_covers_the_copies_in_units_that_only_declare_it(tool, build, compiler):
    prog = build.script(f"{compiler} -g -O2 *.c -o prog", ALIASED) / "prog"
    assert tool.profile(prog, "lift").counts("lift") == (4, 2)
