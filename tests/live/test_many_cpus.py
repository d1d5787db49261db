"""With 1,024 CPUs, a file for each passes the usual limit on open files.

Here inherited descriptors fill the table instead, up to the last few."""
import os
import resource

import pytest

from support.worker import build_worker

USUAL_LIMIT = 1024


def with_table_filled_to(count, soft, hard):
    def prepare():
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        # Not over subprocess's own pipe, which is among the low numbers.
        for number in range(3, count):
            if not os.path.lexists(f"/proc/self/fd/{number}"):
                os.dup2(0, number)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    return {"preexec_fn": prepare, "close_fds": False}


@pytest.mark.every_variant
@pytest.mark.parametrize("soft", [USUAL_LIMIT, 2 * USUAL_LIMIT], ids=["at-limit", "past-select"])
def test_sets_runs_and_doctor_work_near_the_limit(build, tool, soft):
    prog = build_worker(build)
    crowded = with_table_filled_to(soft - 20, soft, soft)
    tool("add", prog, "alpha", **crowded)
    tool.execute(prog, 5000)
    [row] = tool.json("report", **crowded)["probes"]
    assert (row["calls"], row["timed"], row["calls_exact"]) == (5000, 5000, True)
    tool("del", "--all", **crowded)
    tool("run", "-o", "rec", prog, "beta", "--", prog, 7, **crowded)
    assert tool.figures("rec").counts("beta") == (7, 7)
    tool("doctor", **crowded)


def test_a_traced_command_keeps_the_users_limit(build, tool):
    prog = build_worker(build)
    done = tool("run", prog, "alpha", "--", "sh", "-c", "ulimit -n",
                **with_table_filled_to(USUAL_LIMIT - 20, USUAL_LIMIT, 2 * USUAL_LIMIT))
    assert done.stdout == f"{USUAL_LIMIT}\n"


@pytest.mark.parametrize("hard", [USUAL_LIMIT, 4 * USUAL_LIMIT])
def test_a_recording_of_more_cpus_than_the_limit_opens(build, tool, hard):
    prog = build_worker(build)
    path = tool.profile(prog, "alpha", command=[prog, 50]).path
    for cpu in range(2000, 3500):
        (path / f"part-0/cpu-{cpu}.pages").touch()
    for place, file in enumerate(path.glob("part-0/cpu-?.pages")):
        file.rename(file.with_name(f"cpu-{4000 + place}.pages"))
    [row] = tool.json("report", path, **with_table_filled_to(0, USUAL_LIMIT, hard))["probes"]
    assert (row["calls"], row["timed"], row["calls_exact"]) == (50, 50, True)
