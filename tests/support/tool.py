"""Runs uprobe-count, and the programs around it, on behalf of one test."""
import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from support.machine import IN_GUEST, TOOL

TIMEOUT_SECONDS = 300 if IN_GUEST else 120
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]pp:\d+:\d+: runtime error:")
# The kernel ignores Ctrl-Z in a process group with no parent in its session, so this is the shell.
AS_A_JOB = """
import subprocess, sys
job = subprocess.Popen(sys.argv[1:], process_group=0)
print(job.pid, flush=True)
sys.exit(job.wait())
"""


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Figures:
    """The report and the trace of a recording, or of the probe set."""

    def __init__(self, tool, *source):
        self._tool = tool
        self._source = source

    @functools.cached_property
    def report(self):
        return self._tool.json("report", *self._source)

    @functools.cached_property
    def trace(self):
        """The calls and hits, in order of entry."""
        lines = self._tool("trace", *self._source, "--format", "json").stdout.splitlines()
        return sorted(map(json.loads, lines), key=lambda record: record["time_ns"])

    @property
    def calls(self):
        return {row["name"]: row["calls"] for row in self.report["probes"]}

    def row(self, name):
        rows = [row for row in self.report["probes"] if row["name"] == name]
        assert len(rows) == 1, f"no single row {name!r} among {list(self.calls)}"
        return rows[0]

    def counts(self, name):
        """(calls, timed) of one row."""
        return self.row(name)["calls"], self.row(name)["timed"]

    def values(self, name, probe=None):
        return [record["args"][name] for record in self.trace
                if name in record["args"] and probe in (None, record["probe"])]


class Recording(Figures):
    def __init__(self, tool, path, done):
        super().__init__(tool, path)
        self.path = path
        self.stdout = done.stdout
        self.stderr = done.stderr


class Tool:
    """Every command starts in the test's directory, with probe sets of the test's own."""

    def __init__(self, directory, state, before_command):
        self.directory = directory
        self.state = state
        self.processes = []
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("SUDO_", "UPROBE_COUNT_", "DEBUGINFOD_"))}
        self.environment["UPROBE_COUNT_STATE"] = str(state)
        self._before_command = before_command

    @property
    def sets(self):
        """The names of the probe sets that this test has made."""
        return [path.name for path in self.state.glob("sets/*") if path.is_dir()]

    def __call__(self, *words, **settings):
        """Runs the tool to its end. The settings are those of `execute`."""
        return self.execute(TOOL, *words, **settings)

    def json(self, command, *words, **settings):
        return json.loads(self(command, "--format", "json", *words, **settings).stdout)

    def planned(self, *words, **settings):
        """The names of the rows that `add` would make."""
        return [row["name"] for row in self.json("add", "--dry-run", *words, **settings)["probes"]]

    def start(self, *words, **settings):
        """Starts the tool in the background. `finish` waits for it."""
        return self.spawn(TOOL, *words, **settings)

    def start_job(self, *words):
        """Starts it where Ctrl-Z works. Gives a parent with its pipes and status, and its pid."""
        shell = self.spawn(sys.executable, "-c", AS_A_JOB, TOOL, *words)
        return shell, int(shell.stdout.readline())

    def figures(self, *source):
        return Figures(self, *source)

    def profile(self, binary, *probes, options=(), command=None, env=None):
        """`run -o`, which must leave the command's output and status as they are untraced."""
        command = command or [binary]
        untraced = self.execute(*command, status=None, env=env)
        status = untraced.returncode if untraced.returncode >= 0 else 128 - untraced.returncode
        path = self.directory / f"recording-{len(self.processes)}"
        traced = self("run", "-o", path, *options, binary, *probes, "--", *command,
                      status=status, env=env)
        assert traced.stdout == untraced.stdout, "tracing changed the program's output"
        return Recording(self, path, traced)

    def execute(self, *argv, status=0, input=None, timeout=TIMEOUT_SECONDS, **settings):
        """Runs any program to its end, and checks its status unless that is None."""
        return self.finish(self.spawn(*argv, **settings), status, input, timeout)

    def spawn(self, *argv, env=None, **settings):
        """Starts any program, with text pipes. `env` adds to the environment."""
        self._before_command()
        defaults = {"cwd": self.directory, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
        added = {name: str(value) for name, value in (env or {}).items()}
        process = subprocess.Popen([os.fspath(word) if isinstance(word, (bytes, os.PathLike))
                                    else str(word) for word in argv],
                                   env=self.environment | added, start_new_session=True,
                                   **defaults | settings)
        self.processes.append(process)
        return process

    def finish(self, process, status=0, input=None, timeout=TIMEOUT_SECONDS):
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f"no end after {timeout} s: {process.args}")
        assert not SANITIZER_REPORT.search(stderr or ""), stderr
        if status is not None and process.returncode != status:
            pytest.fail(f"status {process.returncode}, not {status}: {process.args}\n{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def end_processes(self):
        """Ends what still runs, politely first, so that the tool can remove its probes."""
        for process in self.processes:
            for stop, patience in ((signal.SIGTERM, 10), (signal.SIGKILL, None)):
                if process.poll() is None:
                    os.killpg(process.pid, stop)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(patience)
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
