export module pantry;
export namespace jar {
int fill(int grams) { return grams * 2; }
struct Lid { int turns; int twist(int by); };
int Lid::twist(int by) { return turns += by; }
}
export int weigh(int grams) { return grams + 1; }
int shelves = 4;
int tidy(int n) { return n + shelves; }
export int tidy_pantry() { return tidy(1); }
