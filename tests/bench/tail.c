// flush() runs once, and ends by a jump to unlock(), which runs all the time.
#include <dlfcn.h>

volatile int sink;
void (*volatile hook)(void);

__attribute__((noipa)) void unlock(void) {
    ++sink;
}

__attribute__((noipa)) void flush(void) {
    if (hook) hook();
    unlock();
}

int main(int argc, char** argv) {
    if (argc > 1) dlopen(argv[1], RTLD_LAZY);  // so that no return probe is safe
    flush();
    for (int i = 0; i < 100000; ++i) unlock();
    return 0;
}
