"""A command gets a private copy of a probed file, so that no other process traps."""
import os
import re
import sys
from pathlib import Path

import pytest

from support import TOOL, wait_until
from support.worker import SOURCE, ask, build_worker, start_worker


def has_breakpoints(process, file):
    """Whether the process's code differs from the file's."""
    maps = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    [words] = [line.split() for line in maps if " r-xp " in line and line.endswith(str(file))]
    begin, end = (int(address, 16) for address in words[0].split("-"))
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        code = os.pread(memory.fileno(), end - begin, begin)
    return not Path(file).read_bytes()[int(words[2], 16):].startswith(code)


@pytest.mark.root
@pytest.mark.parametrize("option, traps", [("--isolate", False), ("--no-isolate", True)])
def test_only_the_command_traps(build, tool, option, traps):
    prog = build_worker(build)
    bystander = start_worker(tool, prog)
    run = start_worker(tool, TOOL, "run", option, "-o", "rec", "--callers", prog, "alpha n")
    ask(run, "thread 3")
    ask(bystander, 5)
    assert has_breakpoints(bystander, prog) == traps
    assert "warning" not in tool.finish(run).stderr
    figures = tool.figures("rec")
    assert (figures.counts("alpha"), figures.values("n")) == ((3, 3), [0, 1, 2])
    assert figures.row("alpha")["binary"] == str(prog)
    assert "calls (prog.c:" in tool("report", "rec", "--callers").stdout


@pytest.mark.root
def test_the_command_sees_the_same_file(build, tool):
    prog = build_worker(build)
    os.chown(prog, 1234, 5678)
    prog.chmod(0o2751)
    script = "stat -c '%u %g %a %s %y' prog; md5sum prog; pwd; ./prog 2; ls /proc/self/fd"
    run = tool.profile(prog, "alpha", options=["--isolate"], command=["sh", "-c", script])
    assert run.counts("alpha") == (2, 2)


@pytest.mark.root
def test_no_mount_shows_outside_even_where_mounts_are_shared(build, tool):
    prog = build_worker(build)
    script = (f"mount --make-rshared /; {TOOL} run -q --isolate prog alpha -- "
              f"grep -c {prog} /proc/self/mountinfo /proc/$$/mountinfo; "
              f"grep -c -e {prog} -e ' uprobe-count ' /proc/$$/mountinfo")
    done = tool.execute("unshare", "-m", "sh", "-c", script, status=1)
    assert re.findall(r"\d+$", done.stdout, re.MULTILINE) == ["1", "0", "0"]


@pytest.mark.root
def test_a_write_to_the_copy_fails_rather_than_being_lost(build, tool):
    prog = build_worker(build)
    done = tool("run", "--isolate", prog, "alpha", "--", "sh", "-c", "true >> prog; ./prog 2")
    assert "Read-only" in done.stderr and done.stdout == "done\n"


@pytest.mark.root
def test_overwriting_the_original_harms_nobody(build, tool):
    new = build.c(SOURCE, "-g -O0 -pthread", name="new")
    prog = build_worker(build)
    run = tool.start("run", "--isolate", "-o", "rec", prog, "*", "--", "sh")
    assert ask(run, "./prog 3") == "done"
    prog.write_bytes(new.read_bytes())
    assert tool.execute(prog, 7).stdout == "done\n"
    assert ask(run, "./prog 4") == "done"
    assert "kept its private copy" in tool.finish(run).stderr
    assert tool.figures("rec").counts("alpha") == (7, 7)


@pytest.mark.root
def test_a_way_past_the_copy_is_noticed(build, tool):
    prog = build_worker(build)
    os.link(prog, tool.directory / "link")
    run = start_worker(tool, TOOL, "run", "--isolate", "-o", "rec", prog, "alpha", "--", "./link")
    ask(run, 3)
    facts = tool.directory / "rec/part-0/facts.jsonl"
    wait_until(lambda: facts.exists() and "/link" in facts.read_text())
    assert "not its private copy" in tool.finish(run).stderr
    assert not tool.figures("rec").row("alpha")["calls_exact"]


@pytest.mark.root
def test_a_copy_is_no_more_privileged_than_its_original(build, tool):
    build.c('#include <stdio.h>\n#include <unistd.h>\n'
            'int main(void) { printf("%d\\n", geteuid()); }')
    script = f"""mkdir limited; mount -t tmpfs -o nosuid,mode=755 none limited; cp prog limited
        for file in prog limited/prog; do
            chmod 4755 $file; SUDO_UID=1234 {TOOL} run -q --isolate $file main
        done"""
    is_honoured = not os.statvfs(tool.directory).f_flag & os.ST_NOSUID
    assert tool.execute("unshare", "-m", "sh", "-ec", script).stdout.split() == [
        "0" if is_honoured else "1234", "1234"]


def test_an_attachment_and_a_set_say_who_else_pays(build, tool):
    prog = build_worker(build)
    workers = [start_worker(tool, prog) for _ in range(3)]
    printed = tool("run", "-p", workers[0].pid, "-d", "10ms", prog, "alpha").stderr
    assert printed.count(f"2 other processes map {prog} and will pay") == 1
    assert "--isolate" in tool("run", "--isolate", "-p", workers[0].pid, prog, "alpha",
                               status=2).stderr
    assert tool("add", prog, "alpha").stderr.count(f"3 other processes map {prog}") == 1


WITHOUT_SYS_ADMIN = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(24, 21, 0, 0, 0)  # PR_CAPBSET_DROP, CAP_SYS_ADMIN
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_without_the_privilege_a_request_is_refused(build, tool):
    prog = build_worker(build)
    done = tool.execute(sys.executable, "-c", WITHOUT_SYS_ADMIN, TOOL, "run", "--isolate", prog,
                        "alpha", "--", prog, 1, status=125)
    assert "cannot get a private copy" in done.stderr and done.stdout == ""


ALLOCATOR = """
#include <stdlib.h>
int main(void) { for (int i = 0; i < 5; i++) free(malloc(1001)); }
"""


@pytest.mark.guest_only
def test_the_c_library_is_isolated_by_default_or_its_users_are_counted(build, tool):
    allocator = build.c(ALLOCATOR, "-O2 -fno-builtin", name="allocator")
    bystander = start_worker(tool, build_worker(build))
    maps = Path(f"/proc/{bystander.pid}/maps").read_text()
    libc = re.findall(r"/\S+/libc\.so\.6", maps)[0]
    run = tool.start("run", "-o", "rec", "--filter", "size == 1001", libc, "malloc size=$arg1:u64",
                     "--", "sh")
    assert ask(run, f"{allocator}; echo done") == "done"
    is_root = os.geteuid() == 0
    assert has_breakpoints(bystander, libc) != is_root
    assert tool.finish(run).stderr.count("and will pay") == (0 if is_root else 1)
    assert tool.figures("rec").calls == {"malloc": 5}
