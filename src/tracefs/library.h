/* The parts of libtracefs that are used. Its own header is not valid C++, so they are declared
   again here; library.c includes both, which holds them equal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tracefs_cpu;
struct tracefs_instance;

/* A null instance means the top level, which is everybody's: never pass one. */
struct tracefs_instance* tracefs_instance_alloc(const char* tracing_dir, const char* name);
struct tracefs_instance* tracefs_instance_create(const char* name);
bool tracefs_instance_is_new(struct tracefs_instance* instance);
int tracefs_instance_destroy(struct tracefs_instance* instance);
void tracefs_instance_free(struct tracefs_instance* instance);

int tracefs_instance_file_append(struct tracefs_instance* instance, const char* file,
                                 const char* str);
int tracefs_instance_file_clear(struct tracefs_instance* instance, const char* file);
char* tracefs_instance_file_read(struct tracefs_instance* instance, const char* file, int* psize);
int tracefs_instance_set_buffer_size(struct tracefs_instance* instance, size_t size, int cpu);
int tracefs_trace_on(struct tracefs_instance* instance);
int tracefs_trace_off(struct tracefs_instance* instance);
int tracefs_trace_is_on(struct tracefs_instance* instance);

char* tracefs_event_file_read(struct tracefs_instance* instance, const char* system,
                              const char* event, const char* file, int* psize);
int tracefs_event_file_append(struct tracefs_instance* instance, const char* system,
                              const char* event, const char* file, const char* str);

/* The descriptor stays the caller's. */
struct tracefs_cpu* tracefs_cpu_alloc_fd(int fd, int subbuf_size, bool nonblock);
int tracefs_cpu_read(struct tracefs_cpu* tcpu, void* buffer, bool nonblock);
void tracefs_cpu_free_fd(struct tracefs_cpu* tcpu);

/* Where tracefs is, under debugfs too, or null. May mount it. The library owns the string. */
const char* upc_tracing_directory(bool may_mount);
/* Negative also for an option that the library does not know. */
int upc_set_option(struct tracefs_instance* instance, const char* name, bool on);

#ifdef __cplusplus
}
#endif
