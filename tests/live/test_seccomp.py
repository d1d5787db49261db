"""The kernel's return trampoline makes a system call, which a sandbox may not allow."""
import pytest

from support.machine import TOOL

SOURCE = r"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int total;

__attribute__((noipa)) int add(int n) { return total += n; }

int main(int argc, char** argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {5, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (argv[1][0] == 's' ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
                          : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
    for (int n = 1; n <= 3; n++) add(n);
    char line[] = {'0' + total, '\n'};
    syscall(SYS_exit, write(1, line, 2) != 2);
}
"""


@pytest.mark.every_variant
@pytest.mark.parametrize("mode", ["filter", "strict"])
def test_a_sandboxed_program_survives(build, tool, mode):
    prog = build.c(SOURCE)
    run = tool.profile(prog, "add $retval", command=[prog, mode])
    assert run.stdout == "6\n"
    assert run.values("$retval") == [1, 3, 6]


@pytest.mark.machine("x86_64")  # no other returns from r: by a system call
def test_an_inherited_filter_that_kills_for_unknown_calls(build, tool):
    """The tool itself runs under the filter, and so does the command."""
    jail = build.c(r"""
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <stddef.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 335, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
            };
            struct sock_fprog filter = {4, rules};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
            return execv(argv[1], argv + 1);
        }
        """, name="jail")
    prog = build.c("__attribute__((noipa)) int add(int n) { return n + 1; }\n"
                   "int main(void) { return add(add(0)) - 2; }")
    tool.execute(jail, TOOL, "run", "-o", "recording", prog, "add")
    assert tool.figures("recording").counts("add") == (2, 2)
    # Whether the kernel is safe does not depend on who asks.
    plans = [tool.execute(*wrapper, TOOL, "add", "--dry-run", prog, "add").stdout
             for wrapper in ([jail], [])]
    assert len({("\nr:" in plan, "seccomp" in plan) for plan in plans}) == 1
    assert ("\nr:" in plans[0]) != ("seccomp" in plans[0])
