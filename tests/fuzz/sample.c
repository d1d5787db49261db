// The Makefile makes the seeds of elf_file, notes and function_code from this program.
#include <sys/sdt.h>

struct parcel {
    long id;
    const char* name;
    unsigned lane : 3;
};

volatile int total;
void elsewhere(int*);

static inline int weigh(const struct parcel* p) {
    int weight = (int)p->id * 3;
    total += weight;
    return weight + total;
}

__attribute__((noinline)) int ship(struct parcel* p, int lane) {
    int loaded __attribute__((cleanup(elsewhere))) = weigh(p);
    STAP_PROBE4(shop, ship, lane, p->id, total, -5);
    while (lane-- > 0) elsewhere(&loaded);
    return loaded;
}

int route(struct parcel p) {
    switch (p.lane) {
    case 0: return ship(0, 1);
    case 1: return weigh(&p);
    case 2: return total;
    case 3: return p.name[0];
    case 4: return total = 7;
    default: return 0;
    }
}
