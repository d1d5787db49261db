"""A program that makes calls on demand, for tests of what happens around the probes."""
SOURCE = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

volatile long sink;
volatile int stop;
__attribute__((noipa)) long gamma_(long n) { return sink += n; }
__attribute__((noipa)) long alpha(long n) { return gamma_(n) + n; }
__attribute__((noipa)) long beta(long n) { return gamma_(n) - n; }

static void *calls(void *count) {
    for (long i = 0; i < (long)count; i++) { alpha(i); beta(i); }
    return NULL;
}
static void *spin(void *unused) {
    long made = 0;
    for (; !stop; made++) { alpha(made); beta(made); usleep(50); }
    printf("%ld\n", made);
    return unused;
}

/* With an argument, makes so many calls of alpha and beta. Without, obeys lines: "N" makes the
   calls, "thread N" makes them on a new thread, "spin" and "stop" keep a thread making them. */
int main(int argc, char **argv) {
    if (argc > 1) {
        calls((void *)atol(argv[1]));
        puts("done");
        return argc > 2 ? atoi(argv[2]) : 0;
    }
    pthread_t thread, spinner;
    char line[64];
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, stdin)) {
        if (!strncmp(line, "stop", 4)) { stop = 1; pthread_join(spinner, NULL); continue; }
        if (!strncmp(line, "spin", 4)) pthread_create(&spinner, NULL, spin, NULL);
        if (!strncmp(line, "thread", 6)) {
            pthread_create(&thread, NULL, calls, (void *)atol(line + 6));
            pthread_join(thread, NULL);
        }
        calls((void *)atol(line));
        puts("ok");
    }
    return 0;
}
"""


def build_worker(build, name="prog"):
    return build.c(SOURCE, "-g -O2 -pthread", name=name)


def ask(process, request):
    """Gives the worker's answer, by which time the calls have been made."""
    process.stdin.write(f"{request}\n")
    process.stdin.flush()
    answer = process.stdout.readline().strip()
    assert answer, "the worker has ended"
    return answer


def start_worker(tool, *argv, **settings):
    process = tool.spawn(*argv, **settings)
    ask(process, 0)
    return process


def attach(tool, *words):
    """Starts `run -p`, and returns once it is tracing."""
    tracer = tool.start("run", *words)
    while "Tracing" not in (line := tracer.stderr.readline()):
        assert line, "the tool has ended"
    return tracer
