"""`drill` follows the time down. The programs run until they are told to stop."""
import json

import pytest

from support.tool import wait_until

pytestmark = pytest.mark.host_only

C_COMMON = r"""
    #include <stdio.h>
    #include <unistd.h>
    #define KEEP __attribute__((noipa))
    #define SPIN(rounds) for (volatile long round = 0; round < (rounds); round++)
    volatile long sink;
    static void ready(void) { puts("ready"); fflush(stdout); }
"""

C_SERVER = C_COMMON + r"""
    KEEP void tiny(void) { sink++; }
    KEEP void compress(long rounds) { SPIN(rounds); }
    KEEP void wait_for_disk(void) { usleep(3000); sink++; }
    KEEP void store(void) { compress(1000); wait_for_disk(); }
    KEEP void lookup(void) { compress(1000); }
    void (*volatile commands[])(void) = {lookup, store};
    KEEP void request(int n) {
        for (int i = 0; i < 20000; i++) tiny();
        commands[n % 2]();
        sink++;
    }
    int main(void) {
        ready();
        for (int n = 0; access("stop", F_OK) != 0; n++) request(n);
        puts("stopped");
        return 7;
    }
"""

C_LONG_CALLS = C_COMMON + r"""
    KEEP void prepare(void) { SPIN(10); }
    KEEP void solve(void) { prepare(); ready(); while (sink >= 0) sink++; }
    KEEP void run(void) { prepare(); solve(); sink++; }
    int main(void) { prepare(); run(); return sink; }
"""

CXX = C_COMMON + r"""
    struct Stage { virtual void apply() = 0; };
    struct Blur : Stage { KEEP void apply() override { SPIN(1000000); } };
    struct Crop : Stage { KEEP void apply() override { SPIN(1000); throw 1; } };
    KEEP void render(Stage* stage) { try { stage->apply(); } catch (int) { sink++; } }
    KEEP void frame(Stage* first, Stage* second) { render(first); render(second); sink++; }
    int main() { Blur blur; Crop crop; ready(); for (;;) frame(&crop, &blur); }
"""

RUST = """
    #[inline(never)]
    fn hash(rounds: u64) { for round in 0..rounds { unsafe { std::ptr::read_volatile(&round); } } }
    #[inline(never)]
    fn parse() { hash(1000); hash(1001); }
    #[inline(never)]
    fn verify(with: fn(u64)) { with(3000000); parse(); }
    #[inline(never)]
    fn request(with: fn(u64)) { parse(); verify(with); parse(); }
    fn main() {
        let with: fn(u64) = hash;
        println!("ready");
        loop { request(unsafe { std::ptr::read_volatile(&with) }); }
    }
"""

GO = """
    package main

    import "os"

    var sink int

    //go:noinline
    func hash(rounds int) {
        for i := 0; i < rounds; i++ {
            sink += i
        }
    }

    //go:noinline
    func parse() { hash(1000) }

    //go:noinline
    func verify() { hash(3000000) }

    //go:noinline
    func request() { parse(); verify() }

    func main() {
        os.Stdout.WriteString("ready\\n")
        for {
            request()
        }
    }
"""


def drill(tool, prog, function, *options, **settings):
    server = tool.spawn(prog, **settings)
    assert server.stdout.readline() == "ready\n"
    found = tool.json("drill", "-p", server.pid, "-d", 60, *options, prog, function)
    assert server.poll() is None
    return found


def names(found):
    return [step["name"] for step in found["path"]]


def test_a_command_that_waits_behind_a_pointer_and_a_tiny_function(build, tool):
    prog = build.c(C_SERVER)
    with open(tool.directory / "answer", "w+") as answer:
        run = tool.start("drill", "--format", "json", prog, "request", stderr=answer)
        text = wait_until(lambda: (text := (tool.directory / "answer").read_text()).endswith("}\n")
                          and text, "the answer")
    (tool.directory / "stop").touch()
    assert tool.finish(run, status=7).stdout == "ready\nstopped\n"
    found = json.loads(text)
    assert names(found) == ["request", "store", "wait_for_disk", "usleep"]
    assert (found["ending"], found["complete"], found["path"][0]["share"]) == ("waits", True, 1)
    assert found["path"][-1]["blocked_ns"] > found["path"][-1]["running_ns"]
    assert found["path"][1]["location"].startswith("prog.c:")


def test_calls_that_were_running_before_and_never_return(build, tool):
    found = drill(tool, build.c(C_LONG_CALLS), "main")
    assert (names(found), found["ending"]) == (["main", "run", "solve"], "itself")


def test_cxx_with_virtual_methods_and_exceptions(build, tool):
    found = drill(tool, build.cxx(CXX), "frame")
    assert (names(found), found["ending"]) == (["frame", "render", "Blur::apply"], "itself")


def test_rust(build, tool):
    found = drill(tool, build.rust(RUST), "request")
    assert names(found) == ["prog::request", "prog::verify", "prog::hash"]


def test_go(build, tool):
    assert names(drill(tool, build.go(GO), "main.request")) == [
        "main.request", "main.verify", "main.hash"]


def test_a_library_is_entered_only_if_asked(build, tool):
    library = C_COMMON + """
        static KEEP void deflate(void) { SPIN(1000000); }
        void pack(void) { deflate(); sink++; }"""
    program = C_COMMON + """
        void pack(void);
        KEEP void save(void) { pack(); sink++; }
        int main(void) { ready(); for (;;) save(); }"""
    prog = build.script("gcc -O2 -shared -fPIC pack.c -o libpack.so; "
                        "gcc -O2 prog.c -o prog -L. -lpack -Wl,-rpath,'$ORIGIN'",
                        {"pack.c": library, "prog.c": program}) / "prog"
    server = tool.spawn(prog)
    server.stdout.readline()
    text = tool("drill", "-p", server.pid, prog, "save").stdout
    assert "--into libpack.so" in text and "deflate" not in text
    found = tool.json("drill", "-p", server.pid, "--into", "libpack.so", prog, "save")
    assert names(found) == ["save", "pack", "deflate"]


def test_a_command_that_ends_early_runs_once(build, tool):
    prog = build.c(C_COMMON + """
        KEEP void nap(void) { usleep(20000); sink++; }
        KEEP void unused(void) { nap(); sink++; }
        int main(void) { ready(); nap(); }""")
    done = tool("drill", "--format", "json", prog, "main")
    found = json.loads(done.stderr)
    assert done.stdout == "ready\n" and names(found)[:2] == ["main", "nap"]
    assert "did not run" in tool("drill", prog, "unused").stderr
    assert "one function" in tool("drill", prog, "*n*", status=2).stderr
