// flood THREADS CALLS SECONDS: the threads do nothing but call, until they have made CALLS calls
// between them and SECONDS have passed. Prints how many they made.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

enum { calls_per_request = 4, requests_per_batch = 250, max_threads = 4096 };

#define STEP(name, factor)                            \
    __attribute__((noipa)) long step_##name(long n) { \
        __asm__ volatile("" : "+r"(n) : : "rbx");     \
        return n * (factor) + 1;                      \
    }
STEP(parse, 3)
STEP(look_up, 5)
STEP(reply, 9)

__attribute__((noipa)) long step_request(long n) {
    return step_reply(step_look_up(step_parse(n))) + n;
}

struct Worker {
    pthread_t thread;
    long wanted;
    double end_ns;
    long made;
};

static void* work(void* argument) {
    struct Worker* worker = argument;
    long made = 0;
    while (made < worker->wanted || now_ns() < worker->end_ns) {
        for (long i = 0; i < requests_per_batch; ++i) step_request(i);
        made += requests_per_batch * calls_per_request;
    }
    worker->made = made;
    return NULL;
}

int main(int argc, char** argv) {
    static struct Worker workers[max_threads];
    const long threads = argc == 4 ? atol(argv[1]) : 0;
    if (threads < 1 || threads > max_threads) return 2;
    for (long i = 0; i < threads; ++i) {
        workers[i].wanted = atol(argv[2]) / threads;
        workers[i].end_ns = now_ns() + atof(argv[3]) * 1e9;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) return 1;
    }
    long made = 0;
    for (long i = 0; i < threads; ++i) {
        pthread_join(workers[i].thread, NULL);
        made += workers[i].made;
    }
    printf("%ld\n", made);
    return 0;
}
