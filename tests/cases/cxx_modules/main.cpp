import pantry;
import house.cellar;
extern "C" int printf(const char *, ...);
int main() {
    int sum = tidy_pantry() + tidy_cellar();
    jar::Lid lid{0};
    for (int i = 1; i <= 3; i++) sum += jar::fill(i) + weigh(i) + lid.twist(i);
    printf("sum=%d\n", sum);
}
