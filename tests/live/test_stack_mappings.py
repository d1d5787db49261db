"""Frames are named across libraries, after the process has ended and with the files gone."""
import itertools
import os
from pathlib import Path

import pytest

from support.machine import ARCH
from support.tool import wait_until

FILES = {
    "relay.c": r"""
        __attribute__((noipa)) static int inner(int (*back)(int)) { return back(1) + 1; }
        int RELAY(int (*back)(int)) { return inner(back) + 1; }
        """,
    "host.c": r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        int linked(int (*)(int));
        __attribute__((noipa)) int callback(int n) { return n + 1; }

        int main(int count, char** words) {
            if (count == 1) linked(callback);
            for (int i = 1; i < count; i += 2) {
                void* plugin = dlopen(words[i], RTLD_NOW);
                if (i == 1 && getenv("PAUSE")) puts("loaded"), fflush(stdout), getchar();
                ((int (*)(int (*)(int)))dlsym(plugin, words[i + 1]))(callback);
                puts("called");
                fflush(stdout);
                if (i + 2 < count) dlclose(plugin); else getchar();
            }
            return 0;
        }
        """,
}
SCRIPT = """
    for name in linked one two; do
        gcc -g -O2 -shared -fPIC -DRELAY=$name relay.c -o lib$name.so
    done
    gcc -g -O2 host.c -o host -L. -llinked '-Wl,-rpath,$ORIGIN'
    gcc -g -O0 host.c -o other -L. -llinked '-Wl,-rpath,$ORIGIN'
    """
STACK = ["--stack", "16"]


@pytest.fixture
def directory(build):
    return build.script(SCRIPT, FILES)


def chains(figures):
    """Each stack's functions up to a guess, or to main if it reaches the start of the process."""
    found = []
    for record in figures.trace:
        names = [frame["function"] for frame in
                 itertools.takewhile(lambda frame: "follows_gap" not in frame, record["stack"])]
        found.append(names[:names.index("main") + 1] if names[-1] == "_start" else names)
    return found


def kernel_names_opened_files():
    event = Path("/sys/kernel/tracing/events/syscalls/sys_enter_openat/format")
    return event.exists() and "__filename_val" in event.read_text()


@pytest.mark.parametrize("binary, probe, chain", [
    ("./host", "callback", ["callback", "inner", "linked", "main"]),
    ("./liblinked.so", "inner", ["inner", "linked", "main"]),
])
def test_short_lived_processes(directory, tool, binary, probe, chain):
    run = tool.profile(binary, probe, options=STACK, command=["sh", "-c", "./host; ./host"])
    assert chains(run) == [chain] * 2
    tool("add", *STACK, binary, probe)
    for _ in range(3):
        tool.execute("./host")
    assert chains(tool.figures()) == [chain] * 3


def test_a_probed_plugin(directory, tool):
    tool("add", *STACK, "./libone.so", "inner")
    tool.execute("./host", "./libone.so", "one")
    assert chains(tool.figures()) == [["inner", "one", "main"]]


def test_plugins_that_take_each_others_place(directory, tool):
    command = ["./host", "./libone.so", "one", "./libtwo.so", "two"]
    found = chains(tool.profile("./host", "callback", options=STACK, command=command))
    for chain, name in zip(found, ["one", "two"], strict=True):
        is_unnamed = chain[1] is None and not kernel_names_opened_files()
        assert is_unnamed or chain == ["callback", "inner", name, "main"]


def test_a_plugin_of_a_living_process_under_a_probe_set(directory, tool):
    tool("add", *STACK, "./host", "callback")
    host = tool.spawn("./host", "./libone.so", "one")
    wait_until(host.stdout.readline)
    assert chains(tool.figures()) == [["callback", "inner", "one", "main"]]
    tool.finish(host)


def test_code_in_no_known_file_is_shown_as_an_address(directory, tool):
    tool("add", *STACK, "./host", "callback")
    tool.execute("./host", "./libone.so", "one")
    [record] = tool.figures().trace
    assert record["caller"].endswith(" (in no known file)")
    assert (record["stack"][1]["function"], record["stack"][1]["binary"]) == (None, None)
    if ARCH == "aarch64":  # where all code keeps frame pointers
        assert record["stack"][2]["follows_gap"]
    else:
        assert record["stack_stopped"] == "no file is known to hold that code"


def test_a_recording_needs_no_binaries(directory, tool):
    run = tool.profile("./host", "callback", options=STACK)
    before = tool("trace", run.path).stdout
    (directory / "other").replace(directory / "host")
    (directory / "liblinked.so").unlink()
    assert tool("trace", run.path).stdout == before
    assert chains(run) == [["callback", "inner", "linked", "main"]]


def test_a_command_may_delete_its_binaries(directory, tool):
    tool("run", "-o", "rec", *STACK, "./host", "callback", "--",
         "sh", "-c", "./host; rm host liblinked.so")
    assert chains(tool.figures("rec")) == [["callback", "inner", "linked", "main"]]


def test_attaching_to_a_process_that_has_its_plugin_loaded(directory, tool):
    host = tool.spawn("./host", "./libone.so", "one", "./libtwo.so", "two", env={"PAUSE": 1})
    wait_until(host.stdout.readline)
    run = tool.start("run", "-o", "rec", "-p", host.pid, *STACK, "./host", "callback")
    wait_until(lambda: list(directory.glob("rec/part-*/facts.jsonl")))
    print(file=host.stdin, flush=True)
    wait_until(lambda: "libtwo" in (directory / "rec/part-0/facts.jsonl").read_text())
    tool.finish(host)
    tool.finish(run)
    first = chains(tool.figures("rec"))[0]
    if os.geteuid() == 0:
        assert first == ["callback", "inner", "one", "main"]
    else:  # only root's run records when one plugin took the other's place, so neither is named
        assert first[0] == "callback" and set(first[1:]) == {None}


def test_a_probe_set_needs_no_binaries_once_it_is_collected(directory, tool):
    tool("add", *STACK, "./liblinked.so", "inner")
    tool.execute("./host")
    tool("del", "--all")
    for name in "host", "liblinked.so":
        (directory / name).unlink()
    assert chains(tool.figures()) == [["inner", "linked", "main"]]


def test_without_the_stored_names_only_unchanged_files_are_read(directory, tool):
    run = tool.profile("./host", "callback", options=STACK)
    [stored] = run.path.glob("*/code.jsonl")
    stored.unlink()
    assert chains(tool.figures(run.path)) == [["callback", "inner", "linked", "main"]]
    (directory / "libone.so").replace(directory / "liblinked.so")
    assert chains(tool.figures(run.path)) == [["callback", None]]


def test_a_program_that_was_replaced_before_the_report_is_not_named(directory, tool):
    tool("add", *STACK, "./liblinked.so", "inner")
    tool.execute("./host")
    (directory / "other").replace(directory / "host")
    assert chains(tool.figures()) == [["inner", "linked", None]]


def test_damaged_stored_names_are_passed_over(directory, tool):
    run = tool.profile("./host", "callback", options=STACK)
    [stored] = run.path.glob("*/code.jsonl")
    stored.write_text('{"note": {"frames": 7}}\n[\n')
    assert chains(run) == [["callback", "inner", "linked", "main"]]
