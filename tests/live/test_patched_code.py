"""Programs that change their own code are not harmed, and not miscounted in silence."""
import pytest

from support.worker import ask, attach, start_worker

PATCHER = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

volatile long sink;
__attribute__((noipa, aligned(16384))) long other(long n) { return sink += n; }
__attribute__((noipa, aligned(16384))) long better(long n) { return n + 100; }
#ifdef PADDED
__attribute__((patchable_function_entry(PADDED)))
#endif
__attribute__((noipa, aligned(16384))) long work(long n) { return other(n) * other(0) * 0 + n; }

long (*volatile call_work)(long) = work;

#ifdef __x86_64__
#define LANDING_MARK "\xf3\x0f\x1e\xfa"
static void write_jump(unsigned char *at, int32_t distance) {
    distance -= 5;
    at[0] = 0xe9;
    memcpy(at + 1, &distance, 4);
}
#else
#define LANDING_MARK "\x5f\x24\x03\xd5"
static void write_jump(unsigned char *at, int32_t distance) {
    *(uint32_t *)at = 0x14000000 | (distance / 4 & 0x3ffffff);
}
#endif

static void protect(int extra) {
    mprotect((void *)((uintptr_t)work & -getpagesize()), 1, PROT_READ | PROT_EXEC | extra);
}

/* Each line is a request, and is answered with work(1). */
int main(void) {
    unsigned char *entry = (unsigned char *)work, original[5];
    if (!memcmp(entry, LANDING_MARK, 4)) entry += 4;
    memcpy(original, entry, 5);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[32]; fgets(line, sizeof line, stdin); printf("%ld\n", call_work(1))) {
        if (line[0] == '0') continue;
        protect(PROT_WRITE);
        if (line[0] == 'w') continue;
        write_jump(entry, (unsigned char *)better - entry);
        if (line[0] == 'u') memcpy(entry, original, 5);
        __builtin___clear_cache(entry, entry + 5);
        protect(0);
    }
}
"""


def test_a_function_that_a_process_has_patched_is_refused(build, tool):
    prog = build.c(PATCHER)
    server = start_worker(tool, prog)
    assert ask(server, "patch") == "101"
    # A probe belongs to the file, so it would harm that process whichever one is traced.
    for words, status in ((["run", "-p", server.pid], 125), (["run"], 125), (["add"], 1)):
        refusal = tool(*words, prog, "work", status=status).stderr
        assert f"process {server.pid} has patched its code" in refusal
    assert "patched" in tool("add", prog, "work*", "better").stdout
    assert ask(server, 0) == "101"
    assert tool.figures().calls == {"better": 1}


def test_code_that_a_process_has_made_writable_is_refused(build, tool):
    prog = build.c(PATCHER)
    server = start_worker(tool, prog)
    ask(server, "writable")
    assert "writable" in tool("run", "-p", server.pid, prog, "work", status=125).stderr


def test_another_tracers_breakpoints_are_no_patch(build, tool):
    prog = build.c(PATCHER)
    server = start_worker(tool, prog)
    tool("add", prog, "work")
    tracer = attach(tool, "-o", "recording", "-p", server.pid, prog, "work")
    ask(server, 0)
    tool.finish(server)
    tool.finish(tracer)
    assert tool.figures("recording").counts("work") == (1, 1)


PADDINGS = [("gcc", "-DPADDED=5"), ("gcc", "-DPADDED=16,2 -fcf-protection"),
            ("clang-16", "-DPADDED=5 -Dnoipa=noinline"),
            ("gcc", "-pg -mfentry -mnop-mcount -fno-pie -no-pie")]


@pytest.mark.parametrize("compiler, flags", PADDINGS)
def test_a_patched_entry_survives_our_leaving(build, tool, compiler, flags):
    prog = build.c(PATCHER, f"-g -O2 {flags}", compiler)
    server = start_worker(tool, prog)
    ask(server, "patch")
    tool("run", "-o", "recording", "-d", 0.1, "-p", server.pid, prog, "work")
    assert [ask(server, request) for request in (0, "unpatch")] == ["101", "1"]
    row = tool.figures("recording").row("work")
    assert not row["calls_exact"] and "has patched its entry" in str(row["notes"])


@pytest.mark.parametrize("compiler, flags", PADDINGS)
def test_counting_goes_on_after_a_patch_has_come_and_gone(build, tool, compiler, flags):
    prog = build.c(PATCHER, f"-g -O2 {flags}", compiler)
    done = tool("run", "-o", "recording", prog, "work n", input="0\npatch\nunpatch\n0\n")
    assert done.stdout.split() == ["1", "101", "1", "1"]
    recording = tool.figures("recording")
    assert recording.counts("work") == (3, 3) and recording.values("n") == [1, 1, 1]
    assert "live patch" in str(recording.row("work")["notes"])


XRAY = r"""
#include <cstdio>
#include <xray/xray_interface.h>
static int events;
volatile int sink;
[[clang::xray_never_instrument]] static void handler(int32_t, XRayEntryType) { events++; }
[[clang::xray_never_instrument, gnu::noinline]] int other(int n) { return sink += n; }
[[clang::xray_always_instrument, gnu::noinline]] int work(int n) { return other(n) * 0 + n + sink; }
[[clang::xray_always_instrument, gnu::noinline]] int relay(int n) { return work(n + 1); }
[[clang::xray_never_instrument]] int main() {
    __xray_set_handler(handler);
    __xray_patch();
    while (std::getchar() != EOF && std::getchar() != EOF) {
        const int result = relay(1);
        std::printf("%d %d\n", result, events);
        std::fflush(stdout);
    }
}
"""


@pytest.mark.parametrize("level", ["-O2", "-O0"])
def test_attaching_while_xray_is_on(build, tool, level):
    prog = build.cxx(XRAY, f"-g {level} -fxray-instrument", "clang++-16")
    server = start_worker(tool, prog)
    tracer = attach(tool, "-o", "recording", "-p", server.pid, prog, "work n", "relay n")
    assert ask(server, 0) == "6 8"
    tracer.terminate()
    tool.finish(tracer, status=None)
    assert ask(server, 0) == "8 12"
    recording = tool.figures("recording")
    assert recording.calls == {"work": 1, "relay": 1} and recording.counts("work") == (1, 1)
    assert recording.values("n") == [1, 2]


@pytest.mark.machine("x86_64")
def test_an_instruction_that_the_loader_relocates_is_not_stepped(build, tool):
    prog = build.c(r"""
        #include <stdio.h>
        long answer = 42;
        long fetch(void);
        __asm__(".type fetch,@function; fetch: movabs $answer,%rax; mov (%rax),%rax; ret\n"
                ".size fetch,.-fetch");
        int main(void) { printf("%ld\n", fetch()); }
        """, "-O2 -pie -fPIE -Wl,-z,notext")
    run = tool.profile(prog, "fetch")
    assert (run.stdout, run.calls) == ("42\n", {"fetch": 1})
