// Included twice, for two sets of functions with the same code.

// A few microseconds of work that no cache or predictor can change.
__attribute__((noipa, aligned(64))) long NAME(leaf)(long n) {
    __asm__ volatile("" : : : "rbx");
    for (int i = 0; i < 2500; ++i) __asm__ volatile("imul %0, %0" : "+r"(n));
    return n;
}

__attribute__((noipa, aligned(64))) long NAME(nest)(long n) {
    long sum = 0;
    for (int i = 0; i < 10; ++i) sum += NAME(leaf)(n + i);
    return sum;
}

__attribute__((noipa, aligned(64))) long NAME(descend)(long depth) {
    long below = depth > 1 ? NAME(descend)(depth - 1) : 0;
    below += NAME(leaf)(depth);
    __asm__ volatile("" : "+r"(below));
    return below;
}

__attribute__((noipa, aligned(64))) long NAME(lines)(long n) {
    for (int i = 0; i < 10; ++i) {
        n = NAME(leaf)(n);
    }
    return n + 1;
}
