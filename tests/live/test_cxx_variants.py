"""Thunks, deleting destructors and kinds of constructor are no further calls."""
import pytest

SOURCE = """
    volatile int sink;
    struct Left { virtual ~Left() {} long pad = 1; };
    struct Right { virtual int weigh(int n) = 0; virtual ~Right() {} };
    struct Both : Left, Right {
        int weigh(int n) override;
        ~Both() override;
    };
    int Both::weigh(int n) { sink = n; return n + pad; }
    Both::~Both() { sink = 3; }

    struct Middle : virtual Left { explicit Middle(int n); };
    Middle::Middle(int n) { sink = n; }
    struct Bottom : Middle { Bottom() : Middle(2) {} };

    template <class T> T* hidden(T* pointer) { T* volatile copy = pointer; return copy; }

    int main() {
        Right* right = hidden<Right>(new Both);
        Both* both = hidden(new Both);
        right->weigh(1);
        both->weigh(2);
        delete right;
        delete both;
        Both local;
        Middle middle(1);
        Bottom bottom;
        auto twice = [](int n) { sink = n; };
        twice(sink);
        twice(sink);
    }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_each_call_counts_once(tool, build, compiler, level):
    prog = build.cxx(SOURCE, f"-g {level}", compiler)
    probes = ["weigh", "~Both", "Middle::Middle", "main::{lambda}::operator()"]
    calls = tool.profile(prog, *probes).calls
    [lambda_row] = [name for name in calls if name.startswith("main::")]
    assert calls == {"Both::weigh": 2, "Both::~Both": 3, "Middle::Middle": 2, lambda_row: 2}
