"""The ranks of a job on one machine share one set of probes, which a hub owns."""
import json
import os
import signal
from pathlib import Path

import pytest

from support import TOOL, leftovers, wait_until
from support.machine import state_of
from support.worker import SOURCE, ask, build_worker, start_worker


class Job:
    """Its ranks run the worker, and record in `rec`."""

    def __init__(self, tool, ranks):
        self.tool = tool
        self.environment = {"PMI_SIZE": ranks, "PMI_KVSNAME": tool.directory.name}

    def start(self, rank, *words):
        return self.tool.start("run", "-o", "rec", *words,
                               env=self.environment | {"PMI_RANK": rank})

    def start_all(self, *words):
        ranks = [self.start(rank, *words) for rank in range(self.environment["PMI_SIZE"])]
        for rank in ranks:
            ask(rank, 0)
        return ranks

    def group(self, rank):
        manifest = json.loads((self.tool.directory / f"rec/part-{rank}/part.json").read_text())
        return manifest["formats"][0]["group"]

    def hub(self):
        return int(self.group(0).split("_")[2])

    def calls(self, name="alpha"):
        rows = self.tool.json("report", "rec", "--by", "rank")["probes"]
        return {row["rank"]: row["calls"] for row in rows if row["name"] == name and row["calls"]}


def test_ranks_start_late_and_end_early(build, tool):
    words = (build_worker(build), "alpha n", "--off-cpu", "--callers")
    job = Job(tool, 4)
    first, second = job.start(0, *words), job.start(1, *words)
    ask(first, "thread 10")
    ask(second, 1)
    tool.finish(first)
    late = job.start(2, *words)
    ask(late, "thread 12")
    ask(second, "thread 10")
    tool.finish(second)
    assert len({leftovers.group_of(line) for line in leftovers.held_by(tool)[0]}) == 1
    tool.finish(late)
    assert leftovers.held_by(tool) == ([], [])
    wait_until(lambda: state_of(job.hub()) in (None, "Z"))

    last = job.start(3, *words)
    ask(last, 13)
    assert "alpha" in tool.finish(last).stderr
    assert job.group(0) == job.group(1) == job.group(2) != job.group(3)
    assert job.calls() == {0: 10, 1: 11, 2: 12, 3: 13}
    figures = tool.figures("rec")
    assert figures.counts("alpha") == (46, 46) and figures.report["warnings"] == []
    assert [call["args"]["n"] for call in figures.trace if call["rank"] == 2] == list(range(12))
    assert "calls (prog.c:" in tool("report", "rec", "--callers").stdout


def test_each_rank_has_its_children_and_a_table_of_its_own(build, tool):
    prog = build_worker(build)
    job = Job(tool, 3)
    ranks = [tool.start("run", "--format", "json", prog, "alpha", "--", "sh", "-c",
                        f"./prog {rank} & ./prog 10; wait",
                        env=job.environment | {"PMI_RANK": rank}) for rank in range(3)]
    reports = [json.loads(tool.finish(rank).stderr) for rank in ranks]
    assert [report["probes"][0]["timed"] for report in reports] == [10, 11, 12]


def test_other_probes_get_another_hub(build, tool):
    prog = build_worker(build)
    job = Job(tool, 3)
    ranks = [job.start(rank, prog, name) for rank, name in enumerate(["alpha", "beta", "alpha"])]
    for rank in ranks:
        ask(rank, 5)
    for rank in ranks:
        tool.finish(rank)
    assert job.group(0) == job.group(2) != job.group(1)
    assert (job.calls("alpha"), job.calls("beta")) == ({0: 5, 2: 5}, {1: 5})


def test_every_rank_hears_why_the_plan_failed(build, tool):
    prog = build_worker(build)
    job = Job(tool, 3)
    alone = tool("run", prog, "alphx", status=125).stderr
    ranks = [job.start(rank, prog, "alphx") for rank in range(3)]
    assert [tool.finish(rank, status=125).stderr for rank in ranks] == [alone] * 3


def test_a_killed_tool_costs_only_its_own_rank(build, tool):
    job = Job(tool, 3)
    victim, *others = job.start_all(build_worker(build), "alpha")
    victim.kill()
    victim.wait()
    for rank in (victim, *others):
        ask(rank, 7)
    printed = "".join(tool.finish(rank).stderr for rank in others)
    assert "rank 0: the recording is incomplete" in printed
    assert job.calls() == {1: 7, 2: 7}


def test_a_killed_hub_is_said_and_its_probes_are_removed(build, tool):
    job = Job(tool, 2)
    ranks = job.start_all(build_worker(build), "alpha")
    for rank in ranks:
        ask(rank, 4)
    wait_until(lambda: job.calls() == {0: 4, 1: 4})
    os.kill(job.hub(), signal.SIGKILL)
    wait_until(lambda: leftovers.held_by(tool) == ([], []))
    for rank in ranks:
        ask(rank, 5)
        assert "the job's probes was killed" in tool.finish(rank).stderr
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (8, False)


@pytest.mark.host_only
def test_a_stopped_tool_loses_only_its_own_records(build, tool):
    job = Job(tool, 2)
    stopped, other = job.start_all(build_worker(build), "alpha", "--buffer-size", "600K")
    stopped.send_signal(signal.SIGSTOP)
    # In steps that the kernel's buffer holds, each of which the hub has read before the next.
    for step in range(1, 7):
        ask(stopped, 6000)
        ask(other, 1)
        wait_until(lambda: job.calls().get(1) == step)
    stopped.send_signal(signal.SIGCONT)
    tool.finish(other)
    tool.finish(stopped)
    lost = [json.loads((tool.directory / f"rec/part-{rank}/part.json").read_text())["lost_events"]
            for rank in range(2)]
    assert lost[0] > 0 and lost[1] == 0
    assert 0 < job.calls()[0] < 36000 and not tool.figures("rec").row("alpha")["calls_exact"]


def test_a_thread_whose_start_was_lost_keeps_its_rank(build, tool):
    job = Job(tool, 2)
    ranks = job.start_all(build_worker(build), "alpha", "--buffer-size", "16K")
    for rank in ranks:
        [command] = set(Path(f"/proc/{rank.pid}/task/{rank.pid}/children").read_text().split()
                        ) - {str(job.hub())}
        os.sched_setaffinity(int(command), [min(os.sched_getaffinity(0))])
    os.kill(job.hub(), signal.SIGSTOP)
    ask(ranks[1], "spin")
    ask(ranks[0], 3000)
    os.kill(job.hub(), signal.SIGCONT)
    wait_until(lambda: job.calls().get(1, 0) > 1000)
    ask(ranks[1], "stop")
    for rank in ranks:
        tool.finish(rank)
    figures = tool.figures("rec")
    assert figures.report["lost_events"] > 0 and job.calls().get(0, 0) < 3000
    assert not figures.row("alpha")["calls_exact"]


@pytest.mark.root
def test_the_hub_guards_the_file_for_all(build, tool):
    new = build.c(SOURCE, "-g -O0 -pthread", name="new")
    prog = build_worker(build)
    job = Job(tool, 2)
    ranks = [job.start(rank, prog, "*", "--", "sh") for rank in range(2)]
    for rank in ranks:
        assert ask(rank, "echo $(./prog 3)") == "done"
    prog.write_bytes(new.read_bytes())
    for rank in ranks:
        assert ask(rank, "./prog 7") == "done"
        assert "opened to be overwritten" in tool.finish(rank).stderr
    assert job.calls() == {0: 3, 1: 3}


@pytest.mark.root
def test_isolated_ranks_share_one_copy(build, tool):
    prog = build_worker(build)
    bystander = start_worker(tool, prog)
    job = Job(tool, 2)
    ranks = [job.start(rank, "--isolate", prog, "alpha", "--", "sh") for rank in range(2)]
    [copy] = {ask(rank, "./prog 3 >/dev/null; stat -c %d:%i prog") for rank in ranks}
    assert copy != f"{prog.stat().st_dev}:{prog.stat().st_ino}"
    ask(bystander, 5)
    for rank in ranks:
        tool.finish(rank)
    assert job.calls() == {0: 3, 1: 3}


@pytest.mark.root
def test_in_a_pid_namespace(build, tool):
    prog = build_worker(build)
    job = Job(tool, 3)
    script = (f"for r in 0 1 2; do PMI_RANK=$r {TOOL} run -o rec {prog} alpha -- "
              f"sh -c '{prog} 1$PMI_RANK; touch $PMI_RANK; "
              "until [ -e 0 -a -e 1 -a -e 2 ]; do sleep 0.05; done' & done; wait")
    tool.execute("unshare", "-p", "-f", "--mount-proc", "sh", "-c", script, env=job.environment)
    assert job.calls() == {0: 10, 1: 11, 2: 12} and job.group(0) == job.group(1) == job.group(2)
