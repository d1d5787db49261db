// stopwatch FILE COMMAND...: writes the command's wall time and CPU time in seconds, and its peak
// memory in KiB, to FILE. Started from Python, a command would inherit Python's peak.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

static double seconds(struct timeval time) {
    return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    const double start_ns = now_ns();
    const pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) return 1;
    const double elapsed_ns = now_ns() - start_ns;

    FILE* file = fopen(argv[1], "w");
    if (file == NULL) return 1;
    fprintf(file, "%.6f %.6f %ld\n", elapsed_ns / 1e9,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    if (fclose(file) != 0) return 1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
