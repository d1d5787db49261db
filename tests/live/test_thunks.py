"""A call through a base class counts once, whether its thunk holds a copy of the method or not."""
import pytest

from support.programs import line_of

SOURCE = """
    #include <cstdio>
    #include "shapes.h"
    int Both::weigh(int n)
    {
        sink = tare(n);  // the first statement
        return -n - own;
    }
    int Both::lift(int n) { sink = n; return -n * own; }
    Both* Both::self(int n) { sink = n + own; return this; }
    Both* Both::me(int n) { sink = n - own; return this; }

    template <class T> T* hidden(T* pointer) { T* volatile copy = pointer; return copy; }

    int main() {
        static Both object;
        Both* both = hidden(&object);
        Right* right = hidden<Right>(both);
        Shared* shared = hidden<Shared>(both);
        both->weigh(1); right->weigh(2); right->weigh(3);
        both->lift(1); shared->lift(2); shared->lift(3);
        both->self(1); right->self(2); right->self(3);
        both->me(1); shared->me(2); shared->me(3);
        both->idle(); right->idle();
        Private local;
        hidden(&local)->pack(1); hidden<Packed>(&local)->pack(2); hidden<Packed>(&local)->pack(3);
        static_cast<Right&>(object).self(4);
        std::printf("%p", static_cast<void*>(both));
    }
"""
HEADER = """
    volatile long sink;
    static inline long tare(int n) { sink = n; return n + 1; }
    struct Left { virtual ~Left() {} long pad = 1; };
    struct Right {
        virtual int weigh(int n) = 0;
        virtual Right* self(int n) = 0;
        virtual void idle() = 0;
        long right = 2;
    };
    struct Shared { virtual int lift(int n) = 0; virtual Shared* me(int n) = 0; long shared = 3; };
    struct Both : Left, Right, virtual Shared {
        int weigh(int n) override;
        int lift(int n) override;
        Both* self(int n) override;
        Both* me(int n) override;
        void idle() override { sink = 99; }
        long own = 40;
    };
    namespace {
    struct Packed { virtual void pack(int n) { sink = -n; } };
    struct Private : Left, Packed { void pack(int n) override { sink = n + pad; } };
    }
"""
BUILDS = ["g++ -O2", "g++ -O0", "g++ -Os", "g++ -O2 -flto", "g++ -O2 -fPIC",
          "clang++-16 -O2", "clang++-16 -O0", "clang++-16 -Os"]


def make(build, command):
    files = {"prog.cpp": SOURCE, "shapes.h": HEADER}
    return build.script(f"{command} -g -no-pie prog.cpp -o prog", files) / "prog"


def is_unavailable(value):
    return isinstance(value, dict) and "unavailable" in value


@pytest.mark.parametrize("command", BUILDS)
def test_each_call_counts_once(tool, build, command):
    run = tool.profile(make(build, command), "weigh", "lift", "self", "me", "Private::pack")
    pack = "(anonymous namespace)::Private::pack"
    assert run.calls == {"Both::weigh": 3, "Both::lift": 3, "Both::self": 4, "Both::me": 3,
                         pack: 3}
    assert run.counts("Both::weigh") == run.counts("Both::me") == (3, 3)


@pytest.mark.parametrize("probe", ["_ZN4Both5weighEi", "weigh@prog.cpp", "Both::w*", "w*@prog.cpp"])
def test_every_spelling_takes_the_thunks_in(tool, build, probe):
    assert tool.profile(make(build, "g++ -O2"), probe).calls == {"Both::weigh": 3}


RECURSIVE = """
    struct Left { virtual ~Left() {} long pad; };
    struct Right { virtual int depth() = 0; };
    struct Link : Left, Right {
        Link* next = nullptr;
        int depth() override { return next ? next->Link::depth() * 3 ^ 5 : 1; }
    } link;
    Right* volatile right = &link;
    int main() { right->depth(); right->depth(); right->depth(); }
"""


@pytest.mark.parametrize("flags", ["-O2", "-g -O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_a_copy_that_may_call_the_method_is_still_a_copy(tool, build, compiler, flags):
    prog = build.cxx(RECURSIVE, flags, compiler)
    assert tool.profile(prog, "Link::d*").calls == {"Link::depth": 3}


@pytest.mark.parametrize("command", BUILDS)
def test_values_are_those_of_the_method(tool, build, command):
    run = tool.profile(make(build, command),
                       *(f"{name} this n own $retval" for name in ("weigh", "lift", "me")))
    for name in ("Both::weigh", "Both::lift", "Both::me"):
        assert run.values("n", name) == [1, 2, 3]
        assert run.values("this", name) == [run.stdout] * 3
    assert run.values("own", "Both::weigh") == [40, 40, 40]
    assert run.values("$retval", "Both::weigh") == [-41, -42, -43]
    assert run.values("$retval", "Both::lift") == [-40, -80, -120]
    # Behind a virtual thunk the kernel cannot reach members, and a covariant one alters the result.
    for values, right in ((run.values("own", "Both::lift"), 40),
                          (run.values("$retval", "Both::me"), run.stdout)):
        assert values[0] == right
        assert [value == right or is_unavailable(value) for value in values[1:]] == [True, True]


def test_this_is_not_guessed_where_a_thunk_was_folded_into_its_method(tool, build):
    prog = make(build, "clang++-16 -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all")
    run = tool.profile(prog, "idle $params")
    assert [is_unavailable(value) for value in run.values("this")] == [True, True]


LINE = f"prog.cpp:{line_of(SOURCE, 'the first statement')}"


@pytest.mark.parametrize("probe", [LINE, "weigh:2", "tare"])
def test_what_gcc_does_not_describe_in_a_thunk_is_noted(tool, build, probe):
    run = tool.profile(make(build, "g++ -O2"), probe)
    assert "missed where Both::weigh is called through a base class" in run.stderr


@pytest.mark.parametrize("command", ["clang++-16 -O2", "g++ -O0"])
def test_elsewhere_lines_and_inlined_copies_count_in_full(tool, build, command):
    run = tool.profile(make(build, command), LINE, "tare")
    assert run.calls == {LINE: 3, "tare": 3}
    assert "base class" not in run.stderr
