"""Finds what one test has left in a kernel that other tests are using at the same time."""
import contextlib
import os
import re

from support import machine


def group_of(definition):
    return definition[2:].partition("/")[0]


def held_by(tool):
    """The definitions and instances that name the test's folder or one of its processes."""
    pids = {str(process.pid) for process in tool.processes}
    definitions = machine.definitions()
    groups = {group_of(line) for line in definitions if f" {tool.folder}/" in line}

    def is_ours(name):
        return name in groups or not pids.isdisjoint(re.split("[_-]", name))

    return ([line for line in definitions if is_ours(group_of(line))],
            [name for name in machine.instances() if is_ours(name)])


def remove(definitions, instances):
    for name in instances:
        with contextlib.suppress(OSError):
            os.rmdir(machine.TRACEFS / "instances" / name)
    for event in {line[2:].split()[0] for line in definitions}:
        # Appending matters: truncating this file deletes everybody's events.
        with contextlib.suppress(OSError), open(machine.TRACEFS / "uprobe_events", "a") as file:
            file.write(f"-:{event}\n")


def clean_up(tool):
    """Deletes the test's probe sets as a user would. Gives whatever remained after that."""
    tool.end_processes()
    if machine.why_no_uprobes():
        return []
    for name in tool.sets:
        tool("del", "--all", "--set", name, status=None)
    definitions, instances = held_by(tool)
    remove(definitions, instances)
    return definitions + instances
