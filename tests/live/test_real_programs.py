"""`run BINARY '*'` on private copies of programs that nobody wrote for a test.

On x86-64, `make bench` does this with CPython and GCC.
"""
import shutil
import sys

import pytest

from support import TOOL

pytestmark = [pytest.mark.machine("aarch64"), pytest.mark.guest_only]

# Defining some ten thousand sites takes minutes under emulation.
PATIENCE_SECONDS = 1500


def trace_everything(tool, *command, **settings):
    untraced = tool.execute(*command, status=None, **settings)
    traced = tool("run", "-q", "-o", "recording", "--buffer-size", "128M", command[0], "*", "--",
                  *command, status=untraced.returncode, timeout=PATIENCE_SECONDS, **settings)
    assert traced.stdout == untraced.stdout
    assert untraced.stderr in traced.stderr
    figures = tool.figures("recording")
    rows = figures.report["probes"]
    calls, timed = (sum(row[column] for row in rows) for column in ("calls", "timed"))
    print(f"{len(rows)} rows, {len(figures.report['skipped'])} skipped, {timed} of {calls} timed")
    assert len(rows) > 1000 and timed > 0.9 * calls
    return untraced, figures


def test_cpython(tool):
    python = shutil.copy(sys.executable, tool.directory / "python")
    script = "print(sorted({str(n * n) for n in range(5)})); raise SystemExit(3)"
    home = {"PYTHONHOME": sys.prefix}
    done, figures = trace_everything(tool, python, "-S", "-c", script, env=home)
    assert (done.returncode, done.stdout) == (3, "['0', '1', '16', '4', '9']\n")
    assert figures.calls["Py_BytesMain"] == 1


def test_this_tool_whose_parser_throws(tool):
    copy = shutil.copy(TOOL, tool.directory / "copy")
    done, figures = trace_everything(tool, copy, "report", "--top")
    assert done.returncode == 2 and "--top" in done.stderr
    assert figures.counts("main") == (1, 1)
    assert any(row["timed"] < row["calls"] for row in figures.report["probes"]
               if row["name"].startswith("CLI::App::_parse"))


def test_gofmt(build, tool):
    untidy = {"a.go": "package a\nfunc  f( ){g( 1+2 )}\n"}
    directory = build.script("go build -o gofmt cmd/gofmt", untidy)
    done, figures = trace_everything(tool, directory / "gofmt", "a.go")
    assert done.stdout == "package a\n\nfunc f() { g(1 + 2) }\n"
    assert figures.counts("main.processFile") == (1, 1)
