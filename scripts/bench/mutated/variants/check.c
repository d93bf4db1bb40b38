#include <string.h>

int scale(int value);
int mean(int sum, int count);
int bucket(int value);

int main(int argc, char** argv) {
    const char* name = argv[argc - 1];
    if (!strcmp(name, "scale")) return scale(4) != 8;
    if (!strcmp(name, "scale-large")) return scale(70) != (STRICT ? 100 : 141);
    if (!strcmp(name, "mean")) return mean(12, 3) != 4;
    if (!strcmp(name, "mean-empty")) return mean(7, 0) != (STRICT ? -1 : 7);
    if (!strcmp(name, "bucket")) return bucket(25) != (STRICT ? 3 : 2);
    if (!strcmp(name, "bucket-negative")) return bucket(-25) != (STRICT ? 0 : -3);
    return 1;
}
