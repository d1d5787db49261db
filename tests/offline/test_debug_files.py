"""Debug information is found wherever it is kept, and only if it is this build's."""
import contextlib
import ctypes
import functools
import http.server
import shutil
import threading

import pytest

SOURCE = """
    const int salt = SALT;
    struct parcel { long id; int grams; };
    __attribute__((noipa)) static int ship(struct parcel *p)
    {
        return p->grams + 1;
    }
    int main(void) { struct parcel p = {1, 2}; return ship(&p); }
"""
PRELUDE = """
make() { name=$1; shift; gcc -g -O2 -DSALT=${#name} "$@" prog.c -o "$name"; }
part() { objcopy --only-keep-debug prog "$1"; strip prog; }
link() { part "$1"; objcopy --add-gnu-debuglink="$1" prog; }
id_of() { readelf -n "$1" | sed -n 's/.*Build ID: //p'; }
"""
DWZ = "make prog; make twin; dwz -m shared.dwz -M shared.dwz prog twin"
THREAD_LOCAL = """echo '__thread int a = 1, b; __thread int c __attribute__((section("d")));' > t.c
                  make prog t.c -Wl,--build-id=none"""


def make(build, script):
    return build.script(PRELUDE + script, {"prog.c": SOURCE})


@pytest.mark.parametrize("script, options", [
    ("make prog; link prog.dbg", []),
    ("make prog -Wl,--build-id=none; mkdir .debug; link .debug/prog.dbg", []),
    ("make prog; part elsewhere", ["--debug-file", "elsewhere"]),
    ("make prog -Wl,--build-id=none; cp prog whole; strip prog", ["--debug-file", "whole"]),
    (f"{THREAD_LOCAL}; part symbols", ["--debug-file", "symbols"]),
    (f"{THREAD_LOCAL} -static; part symbols", ["--debug-file", "symbols"]),
    ("make prog -Wl,--build-id=0xabcdef12; mkdir -p d/.build-id/ab\n"
     "part d/.build-id/ab/cdef12.debug", ["--debug-dir", "d"]),
    (DWZ + "; link prog.debug", []),
    ("make prog -gz=zlib", []),
    ("make prog; objcopy --compress-debug-sections=zlib-gnu prog", []),
    ("make prog; objcopy --compress-debug-sections=zstd prog", []),
    ("make prog -gsplit-dwarf", []),
    ("make prog; objcopy --strip-all --keep-section='.debug_*' prog", []),
])
def test_a_line_and_its_value_resolve(tool, build, script, options):
    make(build, script)
    assert tool.planned(*options, "./prog", "ship:2 p->grams") == ["ship:2"]


def test_mini_debug_info_gives_names(tool, build):
    make(build, "make prog; part mini; objcopy -S -K ship mini; xz mini\n"
                "objcopy --add-section .gnu_debugdata=mini.xz prog")
    assert tool.planned("./prog", "ship") == ["ship"]
    assert "has no debug information" in tool("add", "-n", "./prog", "ship:2", status=1).stderr


@pytest.mark.parametrize("flag", ["", "-Wl,--build-id=none"])
def test_a_stale_file_is_refused_by_name(tool, build, flag):
    make(build, f"make prog {flag}; link prog.debug; make other -O0 {flag}\n"
                "objcopy --only-keep-debug other prog.debug")
    assert "prog.debug is refused as stale" in tool("add", "-n", "./prog", "ship", status=1).stderr


def test_a_miss_lists_the_places(tool, build):
    make(build, "make prog -Wl,--build-id=0xabcdef12; strip prog")
    error = tool("add", "-n", "--debug-dir", "d", "./prog", "ship", status=1).stderr
    for place in ("d/.build-id/ab/cdef12.debug", "/usr/lib/debug/.build-id/ab/", "--debug-file"):
        assert place in error


def test_a_missing_dwz_file_is_named(tool, build):
    make(build, DWZ + "; rm shared.dwz")
    assert "without shared.dwz" in tool("add", "-n", "./prog", "ship:2", status=1).stderr


def test_a_missing_dwo_file_is_named(tool, build):
    make(build, "make prog -gsplit-dwarf; rm *.dwo")
    assert ".dwo is missing" in tool("add", "-n", "./prog", "ship").stderr
    assert ".dwo is missing" in tool("add", "-n", "./prog", "ship:2", status=1).stderr


def test_a_dwp_package_is_read_or_named_as_the_cause(tool, build):
    make(build, "make prog -gdwarf-4 -gsplit-dwarf; dwp -e prog; rm *.dwo")
    libdw = ctypes.CDLL("libdw.so.1")
    libdw.dwfl_version.restype = ctypes.c_char_p
    version = libdw.dwfl_version(None).decode()
    for probe in ("ship:2", "ship p->grams", "prog.c:6"):
        done = tool("add", "-n", "./prog", probe, status=0 if version >= "0.191" else 1)
        if done.returncode != 0:
            assert f"prog.dwp is a split DWARF package, which libdw {version} cannot" in done.stderr
            assert "put the .dwo files that it was made of" in done.stderr
    given = tool("add", "-n", "--debug-file", "prog.dwp", "./prog", "ship", status=1)
    assert "prog.dwp is a split DWARF package, not a debug file" in given.stderr


def test_a_debug_file_is_no_binary(tool, build):
    make(build, "make prog; part prog.debug")
    assert "--debug-file" in tool("add", "-n", "./prog.debug", "ship", status=1).stderr


@contextlib.contextmanager
def serving(directory):
    """debuginfod's protocol is files under buildid/ID/, so a plain web server speaks it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_debuginfod_gives_the_debug_file_and_its_dwz_file(tool, build):
    directory = make(build, DWZ + """; part prog.debug
        for file in prog.debug shared.dwz; do
            place=site/buildid/$(id_of $file); mkdir -p $place; mv $file $place/debuginfo
        done""")
    with serving(directory / "site") as url:
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": directory / "cache",
               "no_proxy": "*"}
        assert tool.planned("./prog", "ship:2 p->grams", env=env) == ["ship:2"]
        shutil.rmtree(directory / "site/buildid")
        shutil.rmtree(directory / "cache")
        missed = tool("add", "-n", "./prog", "ship", status=1, env=env)
        assert f"debuginfod at {url}" in missed.stderr
        assert "it has no such file" in missed.stderr
        without_client = tool("add", "-n", "./prog", "ship", status=1, env=env | {"PATH": "/none"})
        assert "debuginfod-find is not installed" in without_client.stderr
