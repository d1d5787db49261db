// twins SHAPE CALLS: calls probed_SHAPE() and its unprobed twin in turns. Prints the nanoseconds
// that one call of the twin took, which is what a tool should report for the other.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

#define NAME(name) probed_##name
#include "twins.h"
#undef NAME
#define NAME(name) twin_##name
#include "twins.h"

enum { calls_per_turn = 20, argument = 10 };

__attribute__((noipa)) static double time_turn(long (*function)(long)) {
    const double start_ns = now_ns();
    for (int i = 0; i < calls_per_turn; ++i) function(argument);
    return now_ns() - start_ns;
}

int main(int argc, char** argv) {
    const struct {
        const char* name;
        long (*probed)(long);
        long (*twin)(long);
    } shapes[] = {{"leaf", probed_leaf, twin_leaf},
                  {"nest", probed_nest, twin_nest},
                  {"descend", probed_descend, twin_descend},
                  {"lines", probed_lines, twin_lines}};
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; ++i) {
        if (strcmp(shapes[i].name, argv[1]) != 0) continue;
        const long turns = atol(argv[2]) / calls_per_turn;
        double twin_ns = 0;
        for (long turn = 0; turn < turns; ++turn) {
            time_turn(shapes[i].probed);
            twin_ns += time_turn(shapes[i].twin);
        }
        printf("%.2f\n", twin_ns / (turns * calls_per_turn));
        return 0;
    }
    return 2;
}
