/* A static program that loaded one of the host's libraries would get a second C library, of another
   version, and could crash. The linker puts these in the place of its functions, so that nothing can:
   not libtraceevent for its plugins, libdw for debuginfod, or `bench` for its copy of libc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

void* __wrap_dlopen(const char* file, int mode) {
    return NULL;
}

void* __wrap_dlmopen(Lmid_t space, const char* file, int mode) {
    return NULL;
}

void* __wrap_dlsym(void* handle, const char* name) {
    return NULL;
}

int __wrap_dlclose(void* handle) {
    return -1;
}

char* __wrap_dlerror(void) {
    static char reason[] = "the static build loads no libraries";
    return reason;
}
