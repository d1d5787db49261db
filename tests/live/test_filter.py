"""--filter gives the same calls whether or not the kernel can apply it."""
import csv

import pytest

SOURCE = """
    enum mode { SLOW = 1, FAST = 2 };
    struct job { short cost; };
    __attribute__((noipa)) int step(int n, enum mode mode, const char *name, struct job *job) {
        return n * 2;
    }
    int main(void) {
        for (int n = -3; n <= 3; n++) {
            step(n, n & 1 ? FAST : SLOW, n < 0 ? "low" : "high", n ? &(struct job){-n} : 0);
        }
    }
"""


@pytest.mark.parametrize("condition, wanted", [
    ("n > -2 && mode == FAST", [-1, 1, 3]),
    ("n <= -2 || !(n != 2)", [-3, -2, 2]),
    ("mode & SLOW && 0 >= n", [-2, 0]),
    ('name == "low" && n != -1', [-3, -2]),
    ("job->cost >= 0", [-3, -2, -1]),
    ("!(job.cost < 2)", [-3, -2, 0]),
    ("$retval > 2 && n < 3", [2])])
def test_filtered_calls_are_counted_and_timed(build, tool, condition, wanted):
    run = tool.profile(build.c(SOURCE), "step n mode name job->cost $retval",
                       options=["--filter", condition])
    assert run.values("n") == wanted
    assert run.counts("step") == (len(wanted), len(wanted))


def test_csv_says_which_rows_are_filtered(build, tool):
    program = build.c("int f(int n) { return n; } int main(void) { f(1); f(2); f(3); }", "-g -O0")
    tool("add", "--filter", "n > 1", program, "f n")
    tool("add", program, "main")
    tool.execute(program)
    rows = csv.DictReader(tool("report", "--format", "csv").stdout.splitlines())
    assert {row["name"]: (row["calls"], row["filter"]) for row in rows} == \
        {"f": ("2", "n > 1"), "main": ("1", "")}
