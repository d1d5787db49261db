// A small program to try uprobe-count on: it takes 1,000 orders, of which a few are slow.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))  // stands in for functions too large to be inlined

enum shipping { STANDARD, EXPRESS, FREIGHT };

struct order {
    int id;
    const char* item;
    int quantity;
    enum shipping shipping;
};

static struct {
    int orders;
    long revenue;
} totals;

KEEP struct order parse_order(int id) {
    static const char* const items[] = {"kettle", "teapot", "mug"};
    enum shipping shipping = id % 250 == 0 ? FREIGHT : id % 4 == 0 ? EXPRESS : STANDARD;
    return (struct order){id, items[id % 3], 1 + id % 5, shipping};
}

KEEP int price_of(const char* item, int quantity) {
    volatile int searched = 0;
    while (searched < 20000) searched++;
    return (item[0] == 'm' ? 4 : 25) * quantity;
}

KEEP void book_freight(int id) {
    if (usleep(5000 + 10 * id) != 0) perror("usleep");
}

KEEP int handle(const struct order* order) {
    int price = price_of(order->item, order->quantity);
    if (order->shipping == FREIGHT) book_freight(order->id);
    totals.revenue += price;
    totals.orders++;
    return price;
}

int main(int argc, char** argv) {
    int count = argc > 1 ? atoi(argv[1]) : 1000;
    for (int id = 1; id <= count; id++) {
        struct order order = parse_order(id);
        handle(&order);
    }
    printf("%d orders, revenue %ld\n", totals.orders, totals.revenue);
    return 0;
}
