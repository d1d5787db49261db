"""What is said of a value that cannot be read, and what `vars` lists."""
import pytest

SOURCE = """
    struct link { struct link *next; int weight; int pair[2]; void *data; };
    __thread int per_thread;
    int limit;
    __attribute__((noipa)) void note(int n) { limit = n + per_thread; }
    __attribute__((noipa)) double walk(struct link *chain, int steps, double rate) {
        note(steps);
        for (int i = 0; i < limit; i++) note(i);
        note(0);
        return rate;
    }
    int main(void) { walk(0, 0, 0); }
"""


@pytest.mark.parametrize("probe, underlined, said", [
    ("walk stpes", "stpes", "did you mean 'steps'?"),
    ("walk limti", "limti", "did you mean 'limit'?"),
    ("walk chain->wieght", "wieght", "did you mean 'weight'?"),
    ("walk chain->zzz", "zzz", "its members are next, weight, pair, data"),
    ("walk chain->pair[2]", "[2]", "only the elements 0 to 1"),
    ("walk chain->pair[steps]", "[steps]", "an index must be a number"),
    ("walk steps[0]", "[0]", "neither an array nor a pointer"),
    ("walk chain->data[0]", "[0]", "points to void"),
    ("walk steps:string", "string", "cannot be read as a string"),
    ("walk steps:i32", "i32", "the types are u8"),
    ("walk rate", "rate", "%xmm0"),
    ("walk $retval", "$retval", "%xmm0"),
    ("note $retval", "$retval", "returns nothing"),
    ("walk per_thread", "per_thread", "thread-local"),
    ("walk i", "i", "declares it at line 7"),
    ("walk:3 steps", "steps", "can be read at line"),
    ("walk $parms", "$parms", "did you mean '$params'"),
    ("walk chain" + "->next" * 9, "chain" + "->next" * 9, "more pointers than the kernel")])
def test_error(build, tool, probe, underlined, said):
    stderr = tool("add", "--dry-run", build.c(SOURCE), probe, status=1).stderr
    assert said in stderr
    carets = " " * probe.rindex(underlined) + "^" + "~" * (len(underlined) - 1)
    assert f"    {probe}\n    {carets}\n" in stderr


@pytest.mark.parametrize("condition, said", [
    ("stpes > 1", "did you mean 'steps'?"),
    ('steps == "x"', "compares a string with a number"),
    ("steps >", "expected a value")])
def test_filter_error(build, tool, condition, said):
    done = tool("add", "-n", "--filter", condition, build.c(SOURCE), "walk steps", status=None)
    assert done.returncode != 0 and said in done.stderr


def test_no_debug_information(build, tool):
    program = build.c(SOURCE, "-O2")
    for words in (["add", "-n", program, "walk steps"], ["add", "-n", program, "walk $params"],
                  ["vars", program, "walk"]):
        assert "%di" in tool(*words, status=1).stderr


def test_vars_lists_what_add_accepts(build, tool):
    program = build.c(SOURCE)
    [place] = tool.json("vars", "--globals", program, "walk")["places"]
    listed = {each["name"]: (each["type"], each["kind"], each["readable"])
              for each in place["variables"]}
    assert listed == {"chain": ("struct link *", "parameter", True),
                      "steps": ("int", "parameter", True),
                      "rate": ("double", "parameter", False),
                      "$retval": ("double", "result", False),
                      "limit": ("int", "global", True),
                      "per_thread": ("int", "global", False)}
    for name, (_, _, readable) in listed.items():
        tool("add", "--dry-run", program, f"walk {name}", status=0 if readable else 1)
    assert "unavailable: in %xmm0" in tool("vars", program, "walk").stdout
