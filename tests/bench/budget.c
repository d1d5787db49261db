// Among many functions that never run, one is hot, and one takes 15 us each time. It runs until its
// input ends.
#include <poll.h>
#include <stdio.h>

#include "clock.h"

#define FUNCTION(name)                                    \
    __attribute__((noipa)) long function_##name(long n) { \
        __asm__ volatile("" : "+r"(n) : : "rbx");         \
        return n * 3;                                     \
    }
#define EACH FUNCTION
#include "many.list"
FUNCTION(hot)

__attribute__((noipa)) void function_steady(void) {
    for (const double end_ns = now_ns() + 15000; now_ns() < end_ns;) continue;
}

int main(void) {
    for (struct pollfd input = {.events = POLLIN}; poll(&input, 1, 1) == 0;) {
        for (int i = 0; i < 2000; ++i) function_hot(i);
        function_steady();
    }
    return 0;
}
