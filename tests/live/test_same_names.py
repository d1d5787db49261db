"""Statics, versions, aliases and IFUNCs: one name for several functions, or the reverse."""
import pytest

from support import per_machine

STATIC = """
    static __attribute__((noipa)) int helper(int n) {{ return n + {1}; }}
    int {0}(int n) {{ return helper(n); }}
"""
MAIN = r"""
    int net(int), disk(int), bare(void);
    volatile int sink;
    __attribute__((noipa)) int real(int n) { return sink = n; }
    int other(int) __attribute__((alias("real")));
    asm(".text\n.globl bare\n.type bare,@function\nbare: BODY\nret");
    int main(void) { net(1); disk(1); disk(2); real(1); other(2); bare(); }
""".replace("BODY", per_machine(x86_64="push %rbx; pop %rbx", aarch64="mov x0, #0"))
FILES = {"net/io.c": STATIC.format("net", 1), "disk/io.c": STATIC.format("disk", 2), "main.c": MAIN}

LIBRARY = """
    __attribute__((symver("open_shop@V1"))) int old(int n) { return n + 1; }
    __attribute__((symver("open_shop@@V2"))) int new(int n) { return n + 2; }

    static volatile int choice = 1;
    static int narrow(int n) { return n + 1; }
    static int wide(int n) { return n + 2; }
    static int (*const table[])(int) = {narrow, wide};
    static int (*pick(void))(int) { return table[choice]; }
    int blend(int) __attribute__((ifunc("pick")));
"""
CLIENT = """
    int open_shop(int), open_old(int), blend(int);
    asm(".symver open_old,open_shop@V1");
    int main(void) { open_shop(1); open_shop(2); open_old(3); blend(1); blend(2); blend(3); }
"""
BUILD_LIBRARY = """
    mkdir lib
    echo 'V1 { global: open_shop; blend; local: *; }; V2 { global: open_shop; } V1;' > versions
    gcc -g -O2 -shared -fPIC shop.c -Wl,--version-script=versions,-soname,libshop.so.1 \\
        -o lib/libshop.so.1
    gcc client.c lib/libshop.so.1 -Wl,-rpath,'$ORIGIN/lib' -o client
"""


@pytest.fixture
def prog(build):
    return build.script("gcc -g -O2 main.c net/io.c disk/io.c -o prog", FILES) / "prog"


def test_statics_are_told_apart_by_file(tool, prog):
    assert tool.profile(prog, "helper").calls == {"helper@net/io.c": 1, "helper@disk/io.c": 2}
    assert tool.profile(prog, "helper@disk/io.c").calls == {"helper@disk/io.c": 2}


def test_aliases_are_one_row(tool, prog):
    run = tool.profile(prog, "other", "rea?")
    assert run.calls == {"other": 2}
    assert "other: the same code is also called real;" in run.stderr
    assert "also called other" not in run.stderr


def test_a_symbol_without_a_size(tool, prog):
    assert tool.profile(prog, "bare").calls == {"bare": 1}


def test_event_names_and_exclusions(tool, prog):
    calls = tool.profile(prog, "io=net", "help*", options=["--exclude", "helper@net/io.c"]).calls
    assert calls == {"io": 1, "helper@disk/io.c": 2}


@pytest.mark.parametrize("strip", ["", "strip lib/libshop.so.1"])
def test_versions_and_ifuncs_in_a_library_by_its_short_name(tool, build, strip):
    directory = build.script(BUILD_LIBRARY + "    " + strip,
                             {"shop.c": LIBRARY, "client.c": CLIENT})
    command = [directory / "client"]
    calls = tool.profile("libshop", "open_shop", "blend", command=command).calls
    assert calls == {"open_shop": 2, "open_shop@V1": 1, "blend": 3}
    old = tool.profile("libshop.so.1", r"open_shop\@V1", command=command)
    assert old.calls == {"open_shop@V1": 1}


def test_an_ifunc_that_a_glob_skipped_can_still_be_named(tool, build):
    prog = build.c("""
        static int plain(int n) { return n + 1; }
        static void *choose(void) { return plain; }
        int pick(int) __attribute__((ifunc("choose")));
        int pickle(int n) {
            return 2 * n;
        }
        int main(void) { pickle(pick(1)); }
    """, "-g -O0")
    assert tool.profile(prog, "pic*:1", "pick").counts("pick") == (1, 1)
