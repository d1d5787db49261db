#include "library.h"

#include <tracefs.h>

const char* upc_tracing_directory(bool may_mount) {
    /* libtracefs allocates the name anew for each call, and does not say that we may free it. */
    static const char* directory = NULL;
    if (directory != NULL || tracefs_tracing_dir_is_mounted(false, &directory) > 0)
        return directory;
    return may_mount ? tracefs_tracing_dir() : NULL;
}

int upc_set_option(struct tracefs_instance* instance, const char* name, bool on) {
    const enum tracefs_option_id id = tracefs_option_id(name);
    if (id == TRACEFS_OPTION_INVALID) return -1;
    return on ? tracefs_option_enable(instance, id) : tracefs_option_disable(instance, id);
}
