"""Code that the compiler moves out of its function: OpenMP regions, coroutines and cold pieces."""
import re

import pytest

from support.programs import as_file, line_of


def expected_runs(source):
    """Line number: the count that its comment gives."""
    return {number: int(found[1]) for number, line in enumerate(as_file(source).splitlines(), 1)
            if (found := re.search(r"// (\d+)$", line))}


def check_lines(tool, program, source, function, file, exact):
    """Each line counts as its comment says, by both spellings; if not `exact`, or has a note."""
    runs = expected_runs(source)
    start = line_of(source, f" {function}(long")
    for name in (lambda line: f"{file}:{line}", lambda line: f"{function}:{line - start}"):
        listed = tool("lines", program, name(start).split(":")[0], "--format", "json").stdout
        wanted = {name(line): count for line, count in runs.items()
                  if exact or f'"{name(line)}"' in listed}
        rows = tool.profile(program, *wanted).report["probes"]
        got = {row["name"]: row["calls"] for row in rows if exact or "notes" not in row}
        assert got == (wanted if exact else {probe: wanted[probe] for probe in got})
        assert len(rows) == len(wanted) > 0


def advised_probe(row):
    [probe] = re.findall(r"probe '(.*)'", "\n".join(row.get("notes", [])))
    return probe


OPENMP = """
    long cells[100], other[100];
    static inline long twice(long n) { return 2 * n + other[99]; }
    void fill(long *p, long &n, long &by) {
        long sum = 0, flag = 0;                                 // 1
        #pragma omp parallel for num_threads(2) reduction(+:sum)
        for (long i = 0; i < 40; i++) {
            p[i] = twice(i) * by;                               // 40
            sum += p[i];                                        // 40
            if (i % 4 == 0)
                for (long j = 0; j < n; j++)                    // 10
                    other[i] += flag;                           // 30
        }
        #pragma omp parallel num_threads(2)
        {
            other[50] = sum;                                    // 2
            if (other[98])
                other[51] = by;                                 // 0
            #pragma omp for schedule(dynamic) firstprivate(flag)
            for (long i = 0; i < 40; i++)
                p[i] += flag;                                   // 40
            #pragma omp single
            for (int i = 0; i < 5; i++) {
                #pragma omp task shared(sum)
                p[i] += sum;                                    // 5
            }
            #pragma omp critical
            sum += n;                                           // 2
        }
        #pragma omp parallel for collapse(2) num_threads(2) lastprivate(flag)
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 10; j++)
                flag = p[i * 10 + j] += by;                     // 40
        other[0] = sum + flag;                                  // 1
    }
    int main(int argc, char **) { long n = 2 + argc, by = 3; fill(cells, n, by); }
"""


@pytest.mark.host_only  # guests have no OpenMP runtime
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["clang++-16", "g++"])
def test_lines_in_openmp_regions(build, tool, compiler, level):
    program = build.cxx(OPENMP, f"-g {level} -fopenmp", compiler)
    check_lines(tool, program, OPENMP, "fill", "prog.cpp", exact=level == "-O0")
    if level == "-O0":
        directive = f"prog.cpp:{line_of(OPENMP, 'reduction')}"
        helper = f"prog.cpp:{line_of(OPENMP, 'inline')}"
        assert tool.profile(program, directive, helper).calls == {directive: 1, helper: 40}
    if (compiler, level) == ("clang++-16", "-O0"):
        header = f"prog.cpp:{line_of(OPENMP, 'schedule') + 1}"
        row = tool.profile(program, header).row(header)
        assert row["calls"] == 40 and "notes" not in row


COLD = """
    volatile long sink;
    __attribute__((cold, noinline)) void complain(long n) { sink = n; }
    __attribute__((noipa)) LINKAGE long check(long n) {
        if (n % 5 == 0) {
            complain(n);                    // 4
            sink = n * 7;                   // 4
            complain(sink);                 // 4
        }
        switch (n % 7) {
        case 0: sink += 3; break;
        case 1: sink ^= n; break;
        case 2: sink *= 5; break;
        case 3:
            complain(1);                    // 3
            sink -= n;                      // 3
            break;
        case 4: sink |= 8; break;
        case 5: sink >>= 1; break;
        }
        return sink + n;                    // 20
    }
    int main(int argc, char **argv) { for (int i = argc; i <= 20; i++) check(i); }
"""


@pytest.mark.parametrize("compiler, linkage", [("gcc", ""), ("g++", "static")])
@pytest.mark.machine("x86_64")
def test_lines_in_gccs_cold_pieces(build, tool, compiler, linkage):
    program = build.c(COLD, f"-g -O2 -DLINKAGE={linkage}", compiler)
    assert b"checkl.cold" in program.read_bytes() or b"check.cold" in program.read_bytes()
    check_lines(tool, program, COLD, "check", "prog.c", exact=True)


COROUTINES = """
    #include <coroutine>
    volatile long sink;
    struct Numbers {
        struct promise_type {
            long value;
            Numbers get_return_object() {
                return {std::coroutine_handle<promise_type>::from_promise(*this)};
            }
            std::suspend_always initial_suspend() { return {}; }
            std::suspend_always final_suspend() noexcept { return {}; }
            std::suspend_always yield_value(long v) { value = v; return {}; }
            void return_void() {}
            void unhandled_exception() {}
        };
        std::coroutine_handle<promise_type> handle;
    };
    __attribute__((noinline)) Numbers tickets(long first) {
        for (int i = 0; i < 4; i++) {
            sink = first;                   // 12
            co_yield first + i;
            sink = i;                       // 12
        }
    }
    template <class T> __attribute__((noinline)) Numbers once(T n) { co_yield n; }
    static Numbers nearby(long n) { sink = n; co_yield n; sink = 0; }
    __attribute__((always_inline)) inline void drain(Numbers numbers) {
        auto handle = numbers.handle;
        for (handle.resume(); !handle.done(); handle.resume()) sink = handle.promise().value;
        handle.destroy();
    }
    int main(int argc, char **) {
        for (int round = argc; round <= 3; round++) drain(tickets(round * 100));
        drain(once(argc));
        drain(nearby(argc));
    }
"""


@pytest.mark.parametrize("flags", ["-g -O2", "-g -O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_a_coroutine_says_what_was_timed(build, tool, compiler, flags):
    program = build.cxx(COROUTINES, f"-std=c++20 {flags}", compiler)
    run = tool.profile(program, "tickets", "once")
    assert run.calls == {"tickets": 3, "once<int>": 1}
    for name, resumptions in (("tickets", 15), ("once<int>", 2)):
        assert "first suspends" in "\n".join(run.row(name)["notes"])
        body = advised_probe(run.row(name))
        assert body in tool("funcs", program).stdout.splitlines()
        assert tool.profile(program, body).row(body)["timed"] >= resumptions
    if "-g" in flags:
        if (compiler, flags) == ("clang++-16", "-g -O2"):
            assert "coroutine" in tool("run", program, "nearby", status=125).stderr
        else:
            assert tool.profile(program, "nearby").calls == {"nearby": 1}
        check_lines(tool, program, COROUTINES, "tickets", "prog.cpp", exact="-O0" in flags)
        probe = f"prog.cpp:{line_of(COROUTINES, 'co_yield first')}"
        row = tool.profile(program, probe).row(probe)
        assert row["calls"] == 12 or "notes" in row


def test_a_coroutine_of_which_only_the_body_is_left(build, tool):
    program = build.cxx(COROUTINES, "-std=c++20 -O2")
    assert "probe 'nearby.actor'" in tool("run", program, "nearby", status=125).stderr


ASYNC = """
    use std::future::Future;
    use std::pin::Pin;
    use std::sync::Arc;
    use std::task::{Context, Wake};

    struct Idle;
    impl Wake for Idle { fn wake(self: Arc<Self>) {} }
    struct Shop;
    impl Shop { async fn price<T: Into<u64>>(&self, key: T) -> u64 { key.into() } }
    async fn fetch(key: u64) -> u64 { key * 2 }
    fn block(key: u64) -> impl Future<Output = u64> { async move { key + 1 } }
    fn boxed(key: u64) -> Pin<Box<dyn Future<Output = u64>>> { Box::pin(async move { key }) }
    fn plain(key: u64) -> u64 { (0..key).map(|n| n * key).sum() }
    fn finish<F: Future>(future: F) {
        let waker = Arc::new(Idle).into();
        let _ = Box::pin(future).as_mut().poll(&mut Context::from_waker(&waker));
    }
    fn main() {
        for key in 1..=3u64 {
            finish(fetch(key));
            finish(block(key));
            finish(boxed(key));
            finish(Shop.price(plain(key)));
        }
    }
"""


@pytest.mark.parametrize("flags", ["-g", "", "-C debuginfo=1 -C symbol-mangling-version=v0"])
def test_an_async_fn_says_what_was_timed(build, tool, flags):
    program = build.rust(ASYNC, f"--edition 2021 {flags}")
    run = tool.profile(program, *(f"prog::{name}" for name in
                                  ("fetch", "block", "boxed", "Shop::price", "plain", "finish")))
    bodies = []
    for row in run.report["probes"]:
        is_async = not re.match("prog::(plain|finish)", row["name"])
        assert any("async" in note for note in row.get("notes", [])) == is_async, row["name"]
        if is_async:
            bodies.append(advised_probe(row))
    assert list(tool.profile(program, *bodies).calls.values()) == [3, 3, 3, 3]
