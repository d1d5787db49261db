// calls COUNT: prints the nanoseconds that one call of leaf() takes.
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

// Begins with endbr64 and a push, as most of a distribution's functions do.
__attribute__((noipa)) long leaf(long n) {
    __asm__ volatile("" : "+r"(n) : : "rbx");
    return n * 3 + 1;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const long count = atol(argv[1]);
    const double start_ns = now_ns();
    for (long i = 0; i < count; ++i) leaf(i);
    printf("%.2f\n", (now_ns() - start_ns) / count);
    return 0;
}
