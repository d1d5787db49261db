"""One tool for each rank, or one outside the launcher."""
import pytest

from support import ROOT, TOOL
from support.worker import ask, build_worker

LAUNCHERS = {
    "Open MPI": {"OMPI_COMM_WORLD_RANK": None, "OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": "job"},
    "MPICH": {"PMI_RANK": None, "PMI_SIZE": 3, "PMI_KVSNAME": "job"},
    "Slurm": {"SLURM_PROCID": None, "SLURM_NTASKS": 3, "SLURM_JOB_ID": "job", "SLURM_STEP_ID": 0},
}


def environment(launcher, rank, job):
    return {name: {None: rank, "job": job}.get(value, value)
            for name, value in LAUNCHERS[launcher].items()}


def calls_by_rank(tool):
    rows = tool.json("report", "rec", "--by", "rank")["probes"]
    return {row["rank"]: row["calls"] for row in rows}


def run_ranks(tool, launcher, *words):
    """Gives what the ranks printed on stderr."""
    ranks = [tool.start("run", *words, env=environment(launcher, rank, tool.folder.name))
             for rank in range(3)]
    for rank, process in enumerate(ranks):
        ask(process, 10 + rank)
    return [tool.finish(process).stderr for process in ranks]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_share_a_recording_and_the_last_prints_the_table(build, tool, launcher):
    printed = run_ranks(tool, launcher, "-o", "rec", build_worker(build), "alpha")
    assert calls_by_rank(tool) == {0: 10, 1: 11, 2: 12}
    assert ["alpha" in text for text in printed] == [False, False, True]


def test_without_a_recording_one_rank_prints_and_says_so(build, tool):
    printed = run_ranks(tool, "Open MPI", build_worker(build), "alpha")
    [table] = filter(None, printed)
    assert "alpha" in table and "add -o DIR" in table


def test_another_job_may_not_join(build, tool):
    prog = build_worker(build)
    words = ("run", "-o", "rec", prog, "alpha", "--", prog, 1)
    tool(*words, env=environment("Slurm", 0, "1"))
    assert "--force" in tool(*words, env=environment("Slurm", 1, "2"), status=125).stderr


def test_the_tool_outside_the_launcher_learns_the_ranks(build, tool):
    prog = build_worker(build)
    script = f"for r in 0 1 2; do (echo 1$r; sleep 1) | PMI_RANK=$r {prog} & done; wait"
    tool("run", "-o", "rec", prog, "alpha", "--", "sh", "-c", script)
    assert calls_by_rank(tool) == {0: 10, 1: 11, 2: 12}


@pytest.mark.needs("mpirun", "mpicc")
def test_under_open_mpi(tool):
    tool.execute(ROOT / "tests/stress/mpi-ranks", TOOL, "--ranks", 4, "--rounds", 1)
