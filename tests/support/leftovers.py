"""Finds what one test has left in a kernel that other tests are using at the same time."""
import contextlib
import os
import re

from support import machine


def group_of(definition):
    return definition[2:].partition("/")[0]


def owners_of_sets(tool):
    """What the test's probe sets call themselves in the kernel."""
    files = (path for path in tool.state.glob("sets/*/*") if path.is_file())
    return {name.decode() for file in files
            for name in re.findall(rb"upc_set_[0-9a-f]+", file.read_bytes())}


def held_by(tool, owners=()):
    """The definitions and instances that name the test's directory, processes or `owners`."""
    return machine.settled(lambda: list_held(tool, owners))


def list_held(tool, owners):
    pids = {str(process.pid) for process in tool.processes}
    definitions = machine.listing("uprobe_events")
    groups = {group_of(line) for line in definitions if f" {tool.directory}/" in line}

    def is_ours(name):
        if name in groups or name.startswith(tuple(owners)):
            return True
        return not pids.isdisjoint(re.split("[_-]", name))

    return ([line for line in definitions if is_ours(group_of(line))],
            [name for name in machine.instances() if is_ours(name)])


def remove(definitions, instances):
    for name in instances:
        with contextlib.suppress(OSError):
            os.rmdir(machine.TRACEFS / "instances" / name)
    for event in {line[2:].split()[0] for line in definitions}:
        with contextlib.suppress(OSError):
            machine.append(machine.TRACEFS / "uprobe_events", f"-:{event}")


def clean_up(tool):
    """Deletes the test's probe sets as a user would. Gives whatever remained after that."""
    tool.end_processes()
    if machine.why_no_uprobes():
        return []
    owners = owners_of_sets(tool)
    for name in tool.sets:
        tool("del", "--all", "--set", name, status=None)
    definitions, instances = held_by(tool, owners)
    remove(definitions, instances)
    return definitions + instances
