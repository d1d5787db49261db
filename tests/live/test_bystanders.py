"""Probes trap in every process that runs the file, whatever the pid filter says."""

FILES = {
    "lib.cpp": r"""
        extern "C" int visit(int (*callback)(int), int n) { return callback(n) + 1; }
        """,
    "quiet.cpp": r"""
        #include <cstdio>
        extern "C" int visit(int (*)(int), int);
        int main() {
            std::printf("%d\n", visit([](int n) { return n; }, 1));
            std::fflush(stdout);
            std::getchar();
        }
        """,
    "thrower.cpp": r"""
        #include <cstdio>
        extern "C" int visit(int (*)(int), int);
        int main() {
            try {
                visit([](int n) -> int { throw n; }, 7);
            } catch (int n) {
                std::printf("caught %d\n", n);
            }
        }
        """,
}
SCRIPT = """
    g++ -g -O2 -shared -fPIC lib.cpp -o libvisit.so
    for name in quiet thrower; do
        g++ -g -O2 $name.cpp -o $name -L. -lvisit -Wl,-rpath,'$ORIGIN'
    done
    """


def test_another_process_is_neither_harmed_nor_counted(build, tool):
    build.script(SCRIPT, FILES)
    tracer = tool.start("run", "-o", "rec", "./libvisit.so", "visit", "--", "./quiet")
    assert tracer.stdout.readline() == "2\n"
    assert tool.execute("./thrower").stdout == "caught 7\n"
    tool.finish(tracer)
    assert tool.figures("rec").counts("visit") == (1, 1)


def test_a_probe_set_on_a_library_suits_any_host(build, tool):
    build.script(SCRIPT, FILES)
    tool("add", "./libvisit.so", "visit")
    assert tool.execute("./quiet").stdout == "2\n"
    assert tool.execute("./thrower").stdout == "caught 7\n"
    assert tool.figures().counts("visit") == (2, 1)
