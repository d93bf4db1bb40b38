static int limit(int value) {
    if (STRICT && value > 100)
        value = 100;
    return value;
}

int scale(int value) {
    value = value * 2;
    if (!STRICT && value > 50)
        value = value + 1;
    return limit(value);
}

int mean(int sum, int count) {
    if (STRICT && count == 0)
        return -1;
    if (!STRICT && count < 1)
        count = 1;
    return sum / count;
}

int bucket(int value) {
    if (STRICT && value < 0)
        value = 0;
#if STRICT
    value = value + 5;
#else
    value = value - 5;
#endif
    return value / 10;
}
