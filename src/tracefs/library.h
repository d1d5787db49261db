/* The parts of libtracefs that are used. Its own header is not valid C++. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tracefs_cpu;

/* Where tracefs is, under debugfs too, or null. May mount it. The library owns the text. */
const char* upc_tracing_folder(bool may_mount);

/* Reads pages from an open trace_pipe_raw, which stays the caller's. Never blocks. */
struct tracefs_cpu* upc_page_source_new(int descriptor, int page_bytes);
/* Positive for a page, 0 if there is none now, negative with errno set. */
int upc_page_source_read(struct tracefs_cpu* source, void* page);
void upc_page_source_free(struct tracefs_cpu* source);

#ifdef __cplusplus
}
#endif
