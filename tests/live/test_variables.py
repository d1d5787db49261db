"""Locals, members, elements and globals."""
import pytest
from support import line_of

BUILDS = [(compiler, flags) for compiler in ("gcc", "clang-16")
          for flags in ("-g -O0", "-gdwarf-4 -O2")]

MEMBERS = r"""
    struct node {
        struct node *next;
        unsigned flag : 1; int drift : 5;
        union { int whole; short halves[2]; };
        float grid[2][2];
        char tag[4];
        const char *name;
        long many[100];
        int tail[];
    };
    volatile long sink;
    struct node last = {0, 1, -3, {0x20001}, {{1, 2}, {3, 4.5}}, "abcd", "last", {[99] = 9}};
    struct node first = {&last};
    __attribute__((noinline)) void visit(struct node *n) { sink = (long)n; }
    int main(void) { visit(&first); visit(&last); visit(0); visit((struct node *)8); }
"""


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_members_and_bad_pointers(build, tool, compiler, flags):
    run = tool.profile(build.c(MEMBERS, flags, compiler),
                       "visit n->next->drift n.next.halves[1] n->next->grid[1] last "
                       "last.many[99] wide=last.drift:s64")
    assert run.values("n->next->drift") == [
        -3, {"unavailable": "n->next is NULL or unreadable"}, {"unavailable": "n is NULL"},
        {"unavailable": "n is a bad pointer (0x8)"}]
    first = run.trace[0]["args"]
    assert (first["n.next.halves[1]"], first["n->next->grid[1]"]) == (2, [3, 4.5])
    assert (first["last.many[99]"], first["wide"]) == (9, -3)
    assert "more" in first["last"].pop("many")[-1]["unavailable"]
    assert first["last"] == {"next": "0x0", "flag": 1, "drift": -3, "whole": 0x20001,
                             "halves": [1, 2], "grid": [[1, 2], [3, 4.5]], "tag": "abcd",
                             "name": "last"}


LOCALS = r"""
    volatile long sink;
    __attribute__((noinline)) void pause_here(void) { sink = 0; }
    __attribute__((noinline)) void work(int n) {
        static int calls;
        int twice = n * 2; // declares
        calls++;
        {
            int n = twice + 1;
            pause_here(); // inner
            sink = n;
        }
        sink = twice;
    }
    int main(void) { work(sink + 3); work(sink); }
"""


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_locals_by_scope(build, tool, compiler, flags):
    run = tool.profile(build.c(LOCALS, flags, compiler), f"prog.c:{line_of(LOCALS, 'inner')} $vars")
    assert [record["args"] for record in run.trace] == [
        {"n": 7, "twice": 6, "calls": 1}, {"n": 13, "twice": 12, "calls": 2}]


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_a_local_is_not_shown_before_it_is_set(build, tool, compiler):
    run = tool.profile(build.c(LOCALS, "-g -O0", compiler), "work $vars",
                       f"prog.c:{line_of(LOCALS, 'declares')} $vars")
    assert run.values("twice") == [{"unavailable": "not set yet"}] * 4
    assert run.values("n") == [3, 3, 6, 6]


def test_a_slot_that_was_never_filled_is_not_shown(build, tool):
    source = """
        struct row { float cells[3]; char mark; };
        volatile long sink;
        __attribute__((noipa)) void pause_here(void) {}
        __attribute__((noipa)) void show(struct row row) {
            sink = row.cells[2];
            pause_here(); // here
            sink = 0;
        }
        int main(void) { show((struct row){{1, 2, 3}, 4}); }
    """
    run = tool.profile(build.c(source, "-g -Os"), f"prog.c:{line_of(source, '// here')} row")
    gone = {"unavailable": "optimised out"}
    assert run.values("row") == [{"cells": [gone, gone, 3], "mark": 4}]


def test_what_is_left_of_an_inlined_functions_pointer(build, tool):
    program = build.c("""
        struct point { int x, y; };
        volatile int sink;
        static inline void add(const struct point *p) { sink = p->x; sink = p->y; }
        __attribute__((noipa)) void outer(int n) { struct point at = {n, n + 1}; add(&at); }
        int main(void) { outer(4); }
    """)
    run = tool.profile(program, "add p->y *p")
    assert run.trace[0]["args"] == {"p->y": 5, "*p": {"x": 4, "y": 5}}


@pytest.mark.parametrize("flags", ["", "-flto"])
def test_globals_of_other_units(build, tool, flags):
    directory = build.script(f"gcc -g -O2 {flags} main.c other.c -o prog", {
        "main.c": """
            struct hidden; extern struct hidden secret; extern volatile int table[];
            static volatile int same = 1;
            __attribute__((noipa)) int peek(struct hidden *h) { return table[0] + same; }
            void touch(void);
            int main(void) { touch(); peek(&secret); }
        """,
        "other.c": """
            struct hidden { int depth; } secret = {5};
            volatile int table[2] = {6, 7};
            static volatile short same = 2, private = -8;
            __attribute__((noipa)) void touch(void) { same++; private--; }
        """})
    run = tool.profile(directory / "prog", "peek h->depth table private same")
    assert run.trace[0]["args"] == {"h->depth": 5, "table": [6, 7], "private": -9, "same": 1}


def test_a_librarys_global_that_the_program_took_over(build, tool):
    directory = build.script("""
        gcc -g -O2 -shared -fPIC level.c -o liblevel.so
        gcc -O2 -no-pie -fno-PIE main.c -L. -llevel -Wl,-rpath,'$ORIGIN' -o prog
        readelf -r prog | grep -q COPY
    """, {"level.c": "int level = 1; int get(void) { return level; }",
          "main.c": "extern int level; int get(void); int main(void) { level = 42; get(); }"})
    run = tool.profile(directory / "liblevel.so", "get level", command=[directory / "prog"])
    assert run.values("level") == [42]


def test_types_that_dwz_moved(build, tool):
    directory = build.script("""
        gcc -g -O2 prog.c -o prog && cp prog twin
        dwz -m shared.debug -M "$PWD/shared.debug" prog twin
    """, {"prog.c": MEMBERS})
    assert tool.profile(directory / "prog", "visit n->drift last.name").trace[1]["args"] == {
        "n->drift": -3, "last.name": "last"}


def test_usdt_arguments_in_every_form(build, tool):
    program = build.c("""
        #include <sys/sdt.h>
        struct { int pad; short level; } state = {0, -4};
        __attribute__((noipa)) void bake(signed char heat, const char *name, long *count) {
            STAP_PROBE5(oven, bake, heat, name, *count, state.level, 7);
        }
        int main(void) { state.pad++; bake(-2, "rye", &(long){9}); }
    """, "-O2")
    run = tool.profile(program, "sdt_oven:bake $params name=arg2:string")
    del run.trace[0]["args"]["arg2"]
    assert run.trace[0]["args"] == {"arg1": -2, "name": "rye", "arg3": 9, "arg4": -4, "arg5": 7}


def test_types_from_a_btf_file(build, tool):
    directory = build.script("""
        gcc -g -O2 prog.c -o prog
        pahole --btf_gen_floats --btf_encode_detached=types.btf prog
        objcopy --strip-debug prog
    """, {"prog.c": MEMBERS})
    run = tool.profile(directory / "prog", "visit n->drift n->name", options=["--btf", "types.btf"])
    assert run.trace[1]["args"] == {"n->drift": -3, "n->name": "last"}


def test_steps_see_through_smart_pointers_and_vectors(build, tool):
    program = build.cxx("""
        #include <memory>
        #include <vector>
        struct Part { int id; };
        template <class... Counts>
        __attribute__((noipa)) void fit(const std::unique_ptr<Part>& own,
                                        std::shared_ptr<Part> lent,
                                        const std::vector<Part>& spare, Counts... counts) {}
        int main() { fit(std::make_unique<Part>(Part{1}), nullptr, {{2}, {3}}, 4, 5L); }
    """, "-g -O0")
    run = tool.profile(program, "fit own->id lent->id spare[1].id args args#2")
    assert list(run.trace[0]["args"].values()) == [1, {"unavailable": "lent is NULL"}, 3, 4, 5]
