"""Users and groups that only the host's own programs know, as those of LDAP are."""
import os
import pwd

import pytest

pytestmark = pytest.mark.root

WHO = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    gid_t groups[64];
    printf("%s %s %d %d", getenv("USER"), getenv("HOME"), getuid(), getgid());
    for (int i = 0, count = getgroups(64, groups); i < count; i++) printf(" %d", groups[i]);
}
"""

DIRECTORY = {
    "getent": """case "$*" in
        "-- passwd 70001") echo 'ada:*:70001:70002:Ada,,,:/nfs/ada:/bin/sh' ;;
        "-- group Lab") echo 'lab:*:70003:ada' ;;
        *) exit 2 ;;
        esac""",
    "id": '[ "$*" = "-G -- ada" ] && echo 70002 70003 70004',
}


@pytest.fixture
def directory(tmp_path):
    for name, script in DIRECTORY.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_the_command_runs_as_a_user_of_the_directory(build, tool, directory):
    done = tool("run", build.c(WHO), "main", env=directory | {"SUDO_UID": 70001})
    assert done.stdout == "ada /nfs/ada 70001 70002 70002 70003 70004"


def test_without_those_programs_the_local_files_serve(build, tool):
    user = next(user for user in pwd.getpwall() if user.pw_uid != 0)
    done = tool("run", build.c(WHO), "main", env={"PATH": "/none", "SUDO_UID": user.pw_uid})
    name, home, *ids = done.stdout.split()
    assert (name, home) == (user.pw_name, user.pw_dir)
    groups = sorted(os.getgrouplist(user.pw_name, user.pw_gid))
    assert list(map(int, ids)) == [user.pw_uid, user.pw_gid, *groups]


@pytest.mark.guest_only
def test_tracing_is_delegated_to_a_group_of_the_directory(tool, directory):
    assert "no such group" in tool("delegate", "Lab", status=1).stderr
    tool("delegate", "Lab", env=directory)
    group = os.stat("/sys/kernel/tracing/uprobe_events").st_gid
    tool("delegate", "--undo")
    assert group == 70003
