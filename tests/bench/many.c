// Calls each of many functions once. The benchmark writes many.list, with a line EACH(N) for each.
#define EACH(number)                                        \
    __attribute__((noipa)) long function_##number(long n) { \
        __asm__ volatile("" : "+r"(n) : : "rbx");           \
        return n * 3 + (number);                            \
    }
#include "many.list"
#undef EACH

int main(void) {
#define EACH(number) function_##number,
    static long (*const functions[])(long) = {
#include "many.list"
    };
    for (unsigned i = 0; i < sizeof functions / sizeof *functions; ++i) functions[i](i);
    return 0;
}
