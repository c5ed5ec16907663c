/* Streams the digits of pi by a spigot, with integers of its own so that it needs no library. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Two's complement, least significant limb first. All numbers have `length` limbs. */
typedef uint32_t *Big;

static Big sum, numerator, denominator, trial;
static size_t length, room;

/* result = x * a + y * b, for factors that are below 2^30 in size. */
static void combine(Big result, const Big x, int64_t a, const Big y, int64_t b) {
    int64_t carry = 0;
    for (size_t i = 0; i < length; i++) {
        carry += x[i] * a + y[i] * b;
        result[i] = (uint32_t)carry;
        carry >>= 32;
    }
}

static int is_negative(const Big x) { return x[length - 1] >> 31; }

static uint32_t sign_limb(const Big x) { return is_negative(x) ? UINT32_MAX : 0; }

static int is_nearly_full(const Big x) { return x[length - 2] != sign_limb(x); }

static void lengthen(void) {
    Big *numbers[] = {&sum, &numerator, &denominator, &trial};
    if (length == room) {
        room = 2 * room + 4;
        for (int i = 0; i < 4; i++)
            if (!(*numbers[i] = realloc(*numbers[i], room * sizeof(uint32_t)))) abort();
    }
    for (int i = 0; i < 4; i++) (*numbers[i])[length] = length && i < 3 ? sign_limb(*numbers[i]) : 0;
    length++;
}

static double leading(const Big x) {
    double value = 0;
    for (size_t i = length; i-- > 0 && i + 6 > length;) value = value * 4294967296.0 + x[i];
    return value;
}

/* The floor of (times * numerator + sum) / denominator, none of which is negative. */
static int quotient(int times) {
    combine(trial, numerator, times, sum, 1);
    /* The leading limbs give it to within one, so start below and check the rest exactly. */
    int found = (int)(leading(trial) / leading(denominator) - 1e-9);
    for (combine(trial, trial, 1, denominator, -found - 1); !is_negative(trial); found++)
        combine(trial, trial, 1, denominator, -1);
    return found;
}

int main(int argc, char **argv) {
    int wanted = argc > 1 ? atoi(argv[1]) : 0;
    while (length < 3) lengthen();
    numerator[0] = denominator[0] = 1;
    for (int64_t k = 1, digits = 0; digits < wanted; k++) {
        while (is_nearly_full(sum) || is_nearly_full(numerator) || is_nearly_full(denominator)) lengthen();
        combine(sum, sum, 2 * k + 1, numerator, 4 * k + 2);
        combine(denominator, denominator, 2 * k + 1, denominator, 0);
        combine(numerator, numerator, k, numerator, 0);
        combine(trial, sum, 1, numerator, -1);
        if (is_negative(trial)) continue;
        int digit = quotient(3);
        if (digit != quotient(4)) continue;
        putchar('0' + digit);
        if (++digits % 10 == 0 || digits == wanted)
            printf("%*s\t:%d\n", (int)(9 - (digits - 1) % 10), "", (int)digits);
        combine(sum, sum, 10, denominator, -10 * digit);
        combine(numerator, numerator, 10, numerator, 0);
    }
}
