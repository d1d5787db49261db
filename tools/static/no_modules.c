/* A static program that loaded one of the host's libraries would get a second C library, of another
   version, and could crash. These take the place of the C library's functions, so that nothing can:
   not libtraceevent for its plugins, libdw for debuginfod, or `bench` for its copy of libc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

void* dlopen(const char* file, int mode) {
    return NULL;
}

void* dlmopen(Lmid_t space, const char* file, int mode) {
    return NULL;
}

void* dlsym(void* handle, const char* name) {
    return NULL;
}

int dlclose(void* handle) {
    return -1;
}

char* dlerror(void) {
    static char reason[] = "the static build loads no libraries";
    return reason;
}
