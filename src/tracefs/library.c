#include "library.h"

#include <errno.h>
#include <tracefs.h>

const char* upc_tracing_folder(bool may_mount) {
    /* libtracefs allocates the name anew for each call, and does not say that we may free it. */
    static const char* folder = NULL;
    if (folder != NULL || tracefs_tracing_dir_is_mounted(false, &folder) > 0) return folder;
    return may_mount ? tracefs_tracing_dir() : NULL;
}

struct tracefs_cpu* upc_page_source_new(int descriptor, int page_bytes) {
    return tracefs_cpu_alloc_fd(descriptor, page_bytes, true);
}

int upc_page_source_read(struct tracefs_cpu* source, void* page) {
    const int got = tracefs_cpu_read(source, page, true);
    /* An empty buffer gives EAGAIN or 0, depending on the kernel and on the buffer's past. */
    return got < 0 && errno == EAGAIN ? 0 : got;
}

void upc_page_source_free(struct tracefs_cpu* source) {
    tracefs_cpu_free_fd(source);
}
