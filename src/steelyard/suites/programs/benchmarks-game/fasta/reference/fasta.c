/* Writes DNA sequences: one by repeating, and two by drawing at random. */
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 60, MODULUS = 139968 };

static const char ALU[] =
    "GGCCGGGCGCGGTGGCTCACGCCTGTAATCCCAGCACTTTGGGAGGCCGAGGCGGGCGGATCACCTGAGGTC"
    "AGGAGTTCGAGACCAGCCTGGCCAACATGGTGAAACCCCGTCTCTACTAAAAATACAAAAATTAGCCGGGCG"
    "TGGTGGCGCGCGCCTGTAATCCCAGCTACTCGGGAGGCTGAGGCAGGAGAATCGCTTGAACCCGGGAGGCGG"
    "AGGTTGCAGTGAGCCGAGATCGCGCCACTGCACTCCAGCCTGGGCGACAGAGCGAGACTCCGTCTCAAAAA";
static const double IUB[] = {.27, .12, .12, .27, .02, .02, .02, .02, .02, .02, .02, .02, .02, .02, .02};
static const double HUMAN[] = {.3029549426680, .1979883004921, .1975473066391, .3015094502008};

static unsigned state = 42;

static void end_line(char *line, int length) {
    line[length] = '\n';
    fwrite(line, 1, length + 1, stdout);
}

static void repeat(long count) {
    char line[WIDTH + 1];
    for (size_t next = 0; count > 0; count -= WIDTH) {
        int length = count < WIDTH ? count : WIDTH;
        for (int i = 0; i < length; i++) {
            line[i] = ALU[next++];
            if (next == sizeof ALU - 1) next = 0;
        }
        end_line(line, length);
    }
}

static void draw(long count, const char *letters, const double *chances, int kinds) {
    char line[WIDTH + 1];
    double running[16], sum = 0;
    for (int kind = 0; kind < kinds; kind++) running[kind] = sum += chances[kind];
    for (; count > 0; count -= WIDTH) {
        int length = count < WIDTH ? count : WIDTH;
        for (int i = 0; i < length; i++) {
            state = (state * 3877 + 29573) % MODULUS;
            double drawn = (double)state / MODULUS;
            int kind = 0;
            while (kind < kinds - 1 && running[kind] <= drawn) kind++;
            line[i] = letters[kind];
        }
        end_line(line, length);
    }
}

int main(int argc, char **argv) {
    long size = argc > 1 ? atol(argv[1]) : 0;
    puts(">ONE Homo sapiens alu");
    repeat(2 * size);
    puts(">TWO IUB ambiguity codes");
    draw(3 * size, "acgtBDHKMNRSVWY", IUB, 15);
    puts(">THREE Homo sapiens frequency");
    draw(5 * size, "acgt", HUMAN, 4);
}
