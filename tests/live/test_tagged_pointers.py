"""arm64 ignores a pointer's top byte. The kernel's fetches do so only if the thread has asked."""
import pytest

pytestmark = pytest.mark.machine("aarch64")

SOURCE = r"""
    #include <stdio.h>
    #include <string>
    #include <sys/prctl.h>
    struct Node { long id, zero; const char* name; Node* next; std::string label; };
    template <class T> T* tagged(T* pointer) { return (T*)((long)pointer | 0x2aL << 56); }
    __attribute__((noipa)) long visit(Node* node, const char* text) {
        return node->id + node->zero + *node->name + node->next->id + node->label.size() + *text;
    }
    int main() {
        Node last{8}, first{7, 0, "first", &last, "a label"};
        printf("%ld\n", visit(&first, "text"));
        printf("%ld\n", visit(tagged(&first), tagged("text")));
        if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0)) return 1;
        printf("%ld\n", visit(tagged(&first), tagged("text")));
    }
"""
TRUTH = {"node->id": 7, "node->zero": 0, "node->name": "first", "node->next->id": 8,
         "node->label": "a label", "text": "text", "+0(%x0)": 7}


def is_doubted(value):
    return isinstance(value, dict) and "tagged" in value["unavailable"]


def test_what_lies_behind_a_tag_is_true_or_doubted(build, tool):
    run = tool.profile(build.cxx(SOURCE), f"visit {' '.join(TRUTH)}:s64 node")
    plain, refused, allowed = (call["args"] for call in run.trace)
    assert int(plain.pop("node"), 16) | 0x2a << 56 == int(refused.pop("node"), 16)
    assert plain == TRUTH
    assert all(map(is_doubted, refused.values())), refused
    assert is_doubted(allowed["node->zero"])
    assert all(allowed[key] == true for key, true in TRUTH.items() if true != 0), allowed


def test_no_filter_takes_it_for_0(build, tool):
    run = tool.profile(build.cxx(SOURCE), "visit node->id node->zero",
                       options=["--filter", "node->id == 0 || node->zero == 0"])
    assert run.values("node->id") == [7]
