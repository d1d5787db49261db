"""One tool for each rank, or one outside the launcher."""
import subprocess

import pytest

from support import ROOT, TOOL, wait_until
from support.worker import ask, build_worker

LAUNCHERS = {
    "Open MPI": {"OMPI_COMM_WORLD_RANK": None, "OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": "job"},
    "PMI": {"PMI_RANK": None, "PMI_SIZE": 3, "PMI_KVSNAME": "job"},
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
    ranks = [tool.start("run", *words, env=environment(launcher, rank, tool.directory.name))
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


SLURM_SHELL = {"SLURM_PROCID": 0, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0}


@pytest.mark.parametrize("around", [
    {}, SLURM_SHELL | {"SLURM_NTASKS": 1}, SLURM_SHELL | {"SLURM_NTASKS": 4, "SLURM_PTY_PORT": 1}])
def test_the_tool_outside_the_launcher_learns_the_ranks(build, tool, around):
    prog = build_worker(build)
    # A rank is read from /proc, so each process lives until the test closes its input.
    script = f"exec 3<&0; for r in 0 1 2; do (echo 1$r; cat <&3) | PMI_RANK=$r {prog} & done; wait"
    run = tool.start("run", "-o", "rec", prog, "alpha", "--", "sh", "-c", script, env=around)
    assert run.stdout.readline() == "ok\n"
    wait_until(lambda: calls_by_rank(tool).keys() == {0, 1, 2}, "the ranks")
    done = tool.finish(run)
    assert "alpha" in done.stderr and "warning" not in done.stderr
    assert calls_by_rank(tool) == {0: 10, 1: 11, 2: 12}


@pytest.mark.parametrize("mpi", [
    pytest.param(mpi, marks=pytest.mark.needs(f"mpirun.{mpi}", f"mpicc.{mpi}"))
    for mpi in ("openmpi", "mpich")])
def test_under_mpi(tool, mpi):
    tool.execute(ROOT / "tests/stress/mpi-ranks", TOOL, "--mpi", mpi, "--ranks", 4, "--rounds", 1)


@pytest.mark.needs("mpirun.mpich")
def test_a_second_mpich_job_does_not_join_the_first(build, tool):
    prog = build_worker(build)

    def job(ranks, calls, *options, status=0):
        return tool.execute("mpirun.mpich", "-n", ranks, TOOL, "run", *options, "-o", "rec", prog,
                            "alpha", "--", prog, calls, status=status, stdin=subprocess.DEVNULL)
    job(3, 100)
    assert "another job's recording" in job(3, 7, status=125).stderr
    assert "14" in job(2, 7, "--force").stderr
    assert calls_by_rank(tool) == {0: 7, 1: 7}


@pytest.mark.needs("mpirun.mpich")
def test_overlapping_mpich_jobs_each_print_a_table(build, tool, tmp_path):
    prog = build_worker(build)
    script = f"touch started-$$; until [ -e go ]; do sleep 0.05; done; {prog} 3"
    jobs = [tool.spawn("mpirun.mpich", "-n", 2, TOOL, "run", prog, "alpha", "--",
                       "sh", "-c", script, stdin=subprocess.DEVNULL) for _ in range(2)]
    wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 4)
    (tmp_path / "go").touch()
    assert [tool.finish(job).stderr.count("CALLS") for job in jobs] == [1, 1]
