export module house.cellar;
int tidy(int n) { return n - 1; }
export int tidy_cellar() { return tidy(2) + tidy(3); }
