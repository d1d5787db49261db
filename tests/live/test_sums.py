"""Expressions in --where, --by and --sum, and what a report says of the numbers in them."""
import csv
import io
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support import TOOL

SOURCE = r"""
    #include <stdint.h>
    #define KEEP __attribute__((noipa))
    struct message { int count; struct { short size; } part[2]; double weight; };
    volatile long sink;
    KEEP void transmit(int count, int size) { sink += count * size; sink++; }
    KEEP void query(const char *text, int count) { transmit(count, 8); sink += *text; }
    KEEP void post(struct message *message) { sink++; }
    KEEP void huge(uint64_t pid) { sink++; }
    int main(void) {
        query("UPDATE a", 1);
        query("SELECT b", 100);
        query("UPDATE c, d", 70);
        transmit(5, 1);
        post(&(struct message){3, {{1}, {10}}, 0.25});
        post(&(struct message){4, {{2}, {20}}, 0.5});
        post(0);
        for (int i = 0; i < 3; i++) huge(UINT64_MAX);
    }
"""
PROBES = ("transmit count size", "query text", "post *message", "huge pid")


@pytest.fixture
def rec(build, tool):
    return tool.profile(build.c(SOURCE), *PROBES).path


def rows(tool, rec, name, *options):
    return [row for row in tool.json("report", rec, *options)["probes"] if row["name"] == name]


def calls_by(tool, rec, name, key):
    return {str(row["by"][key]): row["calls"] for row in rows(tool, rec, name, "--by", key)}


def test_sums_keys_and_conditions(tool, rec):
    [row] = rows(tool, rec, "transmit", "--sum", "count * size", "--sum", "count>50, pid")
    assert row["sums"] == {"count * size": 1373, "count>50": 2, "pid": None}
    assert (row["values"]["count"]["sum"], row["values"]["count"]["mean"]) == (176, 44)
    assert rows(tool, rec, "huge", "--sum", "pid")[0]["sums"] == {"pid": 3 * (2**64 - 1)}
    assert calls_by(tool, rec, "transmit", "log2(count)") == {"0": 1, "2": 1, "6": 2}
    assert calls_by(tool, rec, "query", 'text ~ "*c, d"') == {"False": 2, "True": 1}
    assert calls_by(tool, rec, "post", "message->part[1].size / 10").items() >= {("1", 1), ("2", 1)}
    [row] = rows(tool, rec, "transmit", "--where", 'outer(text) ~ "UPDATE*"', "--sum", "count")
    assert row["sums"] == {"count": 71}
    by_query = rows(tool, rec, "transmit", "--by", "outer(text)", "--sum", "count", "--sort", "sum")
    assert [(row["outer(text)"], row["sums"]["count"]) for row in by_query] == [
        ("SELECT b", 100), ("UPDATE c, d", 70),
        ({"unavailable": "no enclosing call recorded it"}, 5), ("UPDATE a", 1)]


def test_a_comparison_with_a_value_that_was_not_read_is_no_zero(tool, rec):
    unknown, settled = "message->count > 3", "message->count > 3 || tid > 0"
    [row] = rows(tool, rec, "post", "--sum", unknown, "--sum", settled)
    assert row["sums"] == {unknown: 1, settled: 3}
    assert row["sums_exact"] == {unknown: False, settled: True}
    assert rows(tool, rec, "huge", "--sum", unknown)[0]["sums"] == {unknown: None}
    assert calls_by(tool, rec, "post", unknown)["False"] == 1


def test_every_view_has_the_sum_and_says_what_it_lacks(tool, rec):
    options = ("--sum", "message->count", "--sum", "message.weight")
    [row] = rows(tool, rec, "post", *options)
    assert row["sums"] == {"message->count": 7, "message.weight": 0.75}
    assert row["sums_unavailable"]["message->count"] == 1
    assert not row["sums_exact"]["message->count"]
    text = tool("report", rec, *options).stdout
    assert ">=7 " in text and "post: 1 call had no value to add to sum(message->count)" in text
    assert "min 1, max 100, sum 176, mean 44" in text
    table = csv.DictReader(io.StringIO(tool("report", rec, "--format", "csv", *options).stdout))
    [line] = [line for line in table if line["name"] == "post"]
    assert [line[column] for column in (
        "sum(message->count)", "unavailable(message->count)", "sums_exact")] == ["7", "1", "false"]
    tool("report", rec, "--html", "page.html", *options)
    assert '"sums": [">=7", ">=0.75"]' in (tool.directory / "page.html").read_text()


def test_diff_compares_sums(build, tool, rec):
    fewer = tool.profile(build.directory / "prog", "transmit count", options=("--filter", "count"))
    same = tool.profile(build.directory / "prog", "transmit count")
    for other, verdict in ((same, "noise"), (fewer, "incomplete")):
        changes = tool.json("diff", rec, other.path, "--sum", "-count")["probes"]
        [change] = [row["sums"]["-count"] for row in changes if row["name"] == "transmit"]
        assert (change["before"], change["after"], change["verdict"]) == (-176, -176, verdict)


def test_a_csv_trace_has_a_column_for_each_value(tool, rec):
    text = tool("trace", rec, "--format", "csv").stdout
    assert text.startswith("time_ns,rank,pid,tid,depth,probe,duration_ns,call,"
                           "count,size,text,*message,args.pid\n")
    lines = list(csv.DictReader(io.StringIO(text)))
    assert [(line["count"], line["text"]) for line in lines[4:6]] == [
        ("70", ""), ("", "UPDATE c, d")]
    assert lines[-1]["args.pid"] == str(2**64 - 1)


def test_mistakes_are_refused_with_the_next_step(tool, rec):
    for options, expected in (
            (("--sum", "text"), "'text' is not a number"),
            (("--sum", "cuont * 2"), "did you mean 'count'?"),
            (("--by", "message->cuont"), "did you mean 'count'?"),
            (("--by", "log(count)"), "there are log2(x) and outer(x)"),
            (("--by", "outer(duration)"), "--with-children"),
            (("--where", "blocked > 1ms"), "give --off-cpu")):
        assert expected in tool("report", rec, *options, status=2).stderr


def test_a_filter_computes_too(build, tool):
    prog = build.c(SOURCE)
    for condition, counts in (("count * size > 100", [100, 70]), ("count - 1", [100, 70, 5])):
        filtered = tool.profile(prog, "transmit", options=("--filter", condition))
        assert filtered.values("count") == counts
    refusal = tool("run", "--filter", "outer(count)", prog, "transmit count", status=125).stderr
    assert "--where" in refusal


SENDER = r"""
    #include <mpi.h>
    #include <stdio.h>
    static char buffer[1 << 17];
    int main(int argc, char **argv) {
        int rank, ranks;
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        for (int round = 0; round < 24; round++) {
            int from = round % ranks, to = (from + 1) % ranks, count = 1 + round * round * 23;
            MPI_Datatype type = round % 4 < 2 ? MPI_DOUBLE : MPI_INT;
            if (rank == to)
                MPI_Recv(buffer, count, type, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank != from) continue;
            int size;
            MPI_Type_size(type, &size);
            MPI_Send(buffer, count, type, to, 0, MPI_COMM_WORLD);
            printf("%d %d\n", rank, count * size);
        }
        MPI_Finalize();
    }
"""
OPEN_MPI_OPTIONS = """--allow-run-as-root --oversubscribe
    --mca btl self,vader --mca pml ob1 --mca oob_tcp_if_include lo"""
# For each library, its name and the probe of the recipes.
MPI_BYTES = {
    "openmpi": ("libmpi.so", "MPI_Send count=$arg2:s32 size=+24($arg3):u64"),
    "mpich": ("libmpich.so", "MPI_Send count=$arg2:s32 size=$arg3:b8@8/32"),
}


@pytest.mark.host_only
@pytest.mark.parametrize("mpi", [
    pytest.param(mpi, marks=pytest.mark.needs(f"mpirun.{mpi}", f"mpicc.{mpi}"))
    for mpi in MPI_BYTES])
def test_the_bytes_of_mpi_send_by_rank_and_size_class(build, tool, mpi):
    stem, probe = MPI_BYTES[mpi]
    size = "count * size"
    prog = build.c(SENDER, compiler=f"mpicc.{mpi}")
    [(name, path)] = re.findall(rf"({stem}\S*) => (\S+)", tool.execute("ldd", prog).stdout)
    library = shutil.copy(path, tool.directory / name)
    launcher = [f"mpirun.{mpi}", *(OPEN_MPI_OPTIONS.split() if mpi == "openmpi" else []), "-n", 3]
    sent = tool.execute(*launcher, TOOL, "run", "-o", "rec", library, probe,
                        "--", "env", f"LD_LIBRARY_PATH={tool.directory}", prog,
                        stdin=subprocess.DEVNULL).stdout
    expected = Counter()
    for rank, amount in (map(int, line.split()) for line in sent.splitlines()):
        expected[rank, amount.bit_length() - 1] += amount
    report = tool.json("report", "rec", "--by", f"rank,log2({size})", "--sum", size)
    assert len(expected) > 12
    assert {tuple(row["by"].values()): row["sums"][size] for row in report["probes"]} == expected
