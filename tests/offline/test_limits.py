"""What is past a limit is refused before the work that the limit is there to prevent."""
import sys

import pytest

from support import TOOL

SOURCE = """
    struct node { struct node* next; int id; };
    __attribute__((noinline)) int visit(struct node* n, int k) { return n->id + k; }
    int main(void) { struct node n = {&n, 1}; return visit(&n, -1); }
"""
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
# The sanitizers need several times the memory.
MOST_KIB = 200 * 1024 * (5 if b"__asan_init" in TOOL.read_bytes() else 1)


def refusal(tool, *words):
    done = tool.execute(sys.executable, "-c", MEASURE, TOOL, "add", "-n", *words, status=1)
    assert int(done.stdout) < MOST_KIB
    return done.stderr


@pytest.mark.parametrize("words, expected", [
    (["visit " + "+0(" * 6000 + "%di" + ")" * 6000], "at most 1024 characters"),
    (["visit " + "+0(" * 33 + "%di" + ")" * 33], "at most 32 steps"),
    (["visit n" + "->next" * 33], "at most 32 steps"),
    (["visit " + "*" * 1000 + "n"], "at most 32 steps"),
    (["visit", *(f"k{i}=k" for i in range(5000))], "at most 128 values"),
    ([f"visit k{i}=k" for i in range(5000)], "at most 128 values"),
    (["visit" + " " * 100_000 + " ".join(f"a{i}=n" + "->next" * 32 for i in range(128))], "a0"),
    (["--filter", "(" * 2000 + "k" + ")" * 2000, "visit"], "may nest 64 deep"),
    (["--filter", "k&" * 50_000 + "k", "visit"], "at most 4096 characters"),
    (["--filter", "k&" * 2000 + "k", "visit"], "may nest 64 deep"),
], ids=range(10))
def test_probe_text(tool, build, words, expected):
    assert expected in refusal(tool, build.c(SOURCE), *words)


def test_a_long_chain_is_not_deep(tool, build):
    chain = "||".join(f"k=={n}" for n in range(500))
    assert "visit" in tool("add", "-n", "--filter", chain, build.c(SOURCE), "visit").stdout


@pytest.mark.parametrize("line, count, expected", [
    (lambda n: "f", 3_000_000, "the limit is 100,000 probes"),
    (lambda n: "visit " + " ".join(f"k{n}_{i}=k" for i in range(100)), 5000, "at most 128 values")])
def test_files_of_probes(tool, build, tmp_path, line, count, expected):
    (tmp_path / "probes").write_text("\n".join(map(line, range(count))))
    assert expected in refusal(tool, build.c(SOURCE), "-f", "probes")


@pytest.fixture
def crowded(build):
    """60,000 functions called f..., and as many called g..."""
    function = r".type \name\@, @function; \name\@: push %rax; pop %rax; ret; .size \name\@, 3"
    source = f""".macro function name; {function}; .endm
                 .rept 60000; function f; function g; .endr\n"""
    return build.script("gcc -nostdlib -static -Wl,-e,0 many.s -o many",
                        {"many.s": source}) / "many"


@pytest.mark.parametrize("words, limit", [
    (["f*"], "50,000"), (["*", "--exclude", "g*"], "50,000"), (["--count", "f*", "g*"], "100,000")])
def test_too_many_functions(tool, crowded, words, limit):
    assert f"more than {limit} functions" in refusal(tool, crowded, *words)


def test_what_is_excluded_does_not_count(tool, crowded):
    assert "f100" in tool("add", "-n", crowded, "f*", "--exclude", "f????*").stdout
