/* Finds the spectral norm of an infinite matrix's corner by the power method. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double denominator(int i, int j) { return (i + j) * (i + j + 1) / 2 + i + 1; }

/* result = AᵀA vector */
static void multiply(int size, const double *vector, double *between, double *result) {
    for (int i = 0; i < size; i++) {
        double sum = 0;
        for (int j = 0; j < size; j++) sum += vector[j] / denominator(i, j);
        between[i] = sum;
    }
    for (int i = 0; i < size; i++) {
        double sum = 0;
        for (int j = 0; j < size; j++) sum += between[j] / denominator(j, i);
        result[i] = sum;
    }
}

int main(int argc, char **argv) {
    int size = argc > 1 ? atoi(argv[1]) : 0;
    if (size < 1 || size > 23000) return 2; /* beyond which a denominator overflows */
    double u[size], v[size], between[size], uv = 0, vv = 0;
    for (int i = 0; i < size; i++) u[i] = 1;
    for (int step = 0; step < 10; step++) {
        multiply(size, u, between, v);
        multiply(size, v, between, u);
    }
    for (int i = 0; i < size; i++) {
        uv += u[i] * v[i];
        vv += v[i] * v[i];
    }
    printf("%.9f\n", sqrt(uv / vv));
}
