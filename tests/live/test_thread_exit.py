"""pthread_exit and cancellation unwind the stack. A return probe would skip the destructors."""

SOURCE = r"""
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <cstdio>

struct Guard {
    const char* name;
    ~Guard() { std::printf("released %s\n", name); }
};

static sem_t waiting;

__attribute__((noipa)) int leave(int now) {
    if (now) pthread_exit(nullptr);
    return 1;
}

__attribute__((noipa)) int wait_forever(int now) {
    if (now) sem_post(&waiting);
    while (now) pause();
    return 2;
}

void* worker(void* step) {
    Guard guard{"the worker's"};
    auto function = reinterpret_cast<int (*)(int)>(step);
    std::printf("%d\n", function(0));
    std::printf("%d\n", function(1));
    return nullptr;
}

int main(int argc, char**) {
    const bool cancels = argc > 1;
    sem_init(&waiting, 0, 0);
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, (void*)(cancels ? wait_forever : leave));
    if (cancels) sem_wait(&waiting), pthread_cancel(thread);
    pthread_join(thread, nullptr);
}
"""


def test_pthread_exit_runs_destructors(build, tool):
    run = tool.profile(build.cxx(SOURCE), "leave", "worker")
    assert run.stdout == "1\nreleased the worker's\n"
    assert run.counts("leave") == (2, 1)
    assert run.counts("worker") == (1, 0)


def test_cancellation_runs_destructors(build, tool):
    prog = build.cxx(SOURCE)
    run = tool.profile(prog, "wait_forever", "worker", command=[prog, "cancel"])
    assert run.stdout == "2\nreleased the worker's\n"
    assert run.counts("wait_forever") == (2, 1)
