"""doctor and delegate."""
import os

import pytest

from support import machine
from support.worker import ask, build_worker

MEMBER = {"user": 4321, "group": 4321, "extra_groups": [4400]}


def statuses(answer):
    return {check["name"]: check["status"] for check in answer["checks"]}


def test_doctor_fires_a_probe(tool):
    answer = tool.json("doctor")
    assert answer["ok"] and statuses(answer)["probe"] == "ok"
    assert statuses(answer)["features"] == statuses(answer)["values"] == "ok"
    assert "Ready to trace" in tool("doctor").stdout


@pytest.mark.root
@pytest.mark.guest_only
def test_doctor_and_add_name_a_feature_that_the_kernel_does_not_list(build, tool, tmp_path):
    prog = build_worker(build)
    readme = machine.TRACEFS / "README"
    (tmp_path / "README").write_text(readme.read_text().replace("\\imm-value", ""))
    tool.execute("mount", "--bind", tmp_path / "README", readme)
    try:
        said = [tool("doctor", status=1).stdout, tool("add", prog, "alpha", status=1).stderr]
    finally:
        tool.execute("umount", readme)
    assert all("constants as fetches" in text and "Linux 5.4" in text for text in said)


@pytest.mark.root
@pytest.mark.guest_only
def test_root_mounts_tracefs_and_others_are_told_how(tool):
    tool.execute("umount", machine.TRACEFS)
    answer = tool.json("doctor", status=1, **MEMBER)
    assert statuses(answer)["tracefs"] == "failed" and "mount -t tracefs" in str(answer)
    assert tool.json("doctor")["ok"] and os.path.ismount(machine.TRACEFS)


@pytest.mark.root
@pytest.mark.guest_only
def test_delegation_and_its_undoing(build, tool, tmp_path):
    prog = build_worker(build)
    (tmp_path / "home").mkdir()
    os.chown(tmp_path / "home", 4321, 4321)
    member = MEMBER | {"cwd": tmp_path / "home", "env": {"UPROBE_COUNT_STATE": "state"}}
    assert "delegate GROUP" in tool("add", prog, "alpha", status=1, **member).stderr
    assert "close to root" in tool("delegate", "--instances", 2, 4400).stdout

    tool("add", prog, "alpha", **member)
    run = tool.start("run", "-o", "rec", prog, "beta", **member)
    ask(run, 3)
    assert "is free" in tool("run", prog, "beta", status=125, **member).stderr
    run.kill()
    tool.finish(run, status=-9)
    tool("run", "-o", "next", prog, "beta", "--", prog, 2, **member)
    assert tool.json("report", "next", **member)["probes"][0]["calls"] == 2
    assert tool.json("report", **member)["probes"][0]["calls"] == 5
    tool("del", "--all", **member)
    tool("doctor", status=1, **MEMBER | {"extra_groups": []})

    tool("delegate", "--undo")
    assert machine.instances() == []
    assert statuses(tool.json("doctor", status=1, **member))["permission"] == "failed"
