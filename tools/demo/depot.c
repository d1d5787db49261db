// A small program to try spans on: two workers take parcels from a queue, note each in a ledger
// under a lock, and forget to free the labels of a few.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))  // stands in for functions too large to be inlined

enum { parcels = 200 };

struct parcel {
    int id;
    int kilos;
};

static int queue[2];
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static int shipped_kilos;

KEEP void* allocate(size_t bytes) {
    void* block = malloc(bytes);
    if (block == NULL) abort();
    return block;
}

KEEP void release(void* block) {
    free(block);
}

KEEP void lock(pthread_mutex_t* mutex) {
    if (pthread_mutex_lock(mutex) != 0) abort();
}

KEEP void unlock(pthread_mutex_t* mutex) {
    if (pthread_mutex_unlock(mutex) != 0) abort();
}

KEEP void submit(const struct parcel* parcel) {
    if (write(queue[1], parcel, sizeof *parcel) != sizeof *parcel) abort();
}

KEEP void audit(void) {
    lock(&ledger);
    usleep(5000);
    unlock(&ledger);
}

KEEP void ship(int id, int kilos) {
    void* label = allocate(64);
    lock(&ledger);
    shipped_kilos += kilos;
    unlock(&ledger);
    if (id % 50 == 0) audit();
    if (kilos < 20) release(label);
}

static void* work(void* unused) {
    struct parcel parcel;
    while (read(queue[0], &parcel, sizeof parcel) == sizeof parcel) ship(parcel.id, parcel.kilos);
    return unused;
}

int main(void) {
    pthread_t workers[2];
    if (pipe(queue) != 0) return 1;
    for (int i = 0; i < 2; i++) pthread_create(&workers[i], NULL, work, NULL);
    for (int id = 1; id <= parcels; id++) {
        submit(&(struct parcel){id, 1 + id % 20});
        usleep(200);
    }
    close(queue[1]);
    for (int i = 0; i < 2; i++) pthread_join(workers[i], NULL);
    printf("%d parcels, %d kilos\n", parcels, shipped_kilos);
    return 0;
}
