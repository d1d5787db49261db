#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

enum mode { SLOW, FAST };
struct order { int id; enum mode mode; const char *item; };
static jmp_buf recover;
int served;

int price(const char *item, int count) {
    if (count < 0) longjmp(recover, 1);
    return item[0] * count;
}

int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

int serve(struct order *order) {
    if (setjmp(recover)) return -1;
    int sum = price(order->item, 3 - 2 * order->id);
    served++;
    return sum;
}

static void *work(void *unused) { return (void *)(long)factorial(4); }

int main(void) {
    struct order orders[] = {{0, FAST, "tea"}, {1, SLOW, "\x1b[2J"}, {2, FAST, NULL}};
    for (int i = 0; i < 3; i++) printf("%d\n", serve(&orders[i]));
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
}
