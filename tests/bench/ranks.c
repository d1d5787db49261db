// ranks FILE RANKS COUNT: prints the nanoseconds of CPU time that one call of leaf() takes. The
// ranks meet in FILE before and after, so that all are traced for as long as any is measuring.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) long leaf(long n) {
    __asm__ volatile("" : "+r"(n) : : "rbx");
    return n * 3 + 1;
}

static double cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void meet(int file, long arrivals) {
    if (write(file, "", 1) != 1) exit(1);
    while (lseek(file, 0, SEEK_END) < arrivals) usleep(20000);
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const int file = open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0600);
    const long ranks = atol(argv[2]);
    const long count = atol(argv[3]);
    meet(file, ranks);
    const double start_ns = cpu_ns();
    for (long i = 0; i < count; ++i) leaf(i);
    const double spent_ns = cpu_ns() - start_ns;
    meet(file, 2 * ranks);
    printf("%.2f\n", spent_ns / count);
    return 0;
}
