/* Counts pancake flips for every permutation. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 16 };

static char order[MOST];
static long checksum;
static int most_flips, sign = 1;

static int flips(void) {
    char pile[MOST];
    int count = 0;
    memcpy(pile, order, MOST);
    for (; pile[0]; count++)
        for (int low = 0, high = pile[0]; low < high; low++, high--) {
            char moved = pile[low];
            pile[low] = pile[high];
            pile[high] = moved;
        }
    return count;
}

static void visit(int length) {
    if (length == 1) {
        int count = flips();
        checksum += sign * count;
        sign = -sign;
        if (count > most_flips) most_flips = count;
        return;
    }
    for (int turn = 0; turn < length; turn++) {
        visit(length - 1);
        char first = order[0];
        memmove(order, order + 1, length - 1);
        order[length - 1] = first;
    }
}

int main(int argc, char **argv) {
    int size = argc > 1 ? atoi(argv[1]) : 0;
    if (size < 1 || size > MOST) return 2;
    for (int i = 0; i < size; i++) order[i] = i;
    visit(size);
    printf("%ld\nPfannkuchen(%d) = %d\n", checksum, size, most_flips);
}
