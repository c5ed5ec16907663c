/* Plots the Mandelbrot set as a bitmap. With -DTHREADS=N, that many threads share the rows. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef THREADS
#define THREADS 1
#endif

static int size, row_bytes;
static unsigned char *image;
static atomic_int next_row;

static int is_inside(double c_real, double c_imaginary) {
    double real = 0, imaginary = 0, real_squared = 0, imaginary_squared = 0;
    for (int step = 0; step < 50 && real_squared + imaginary_squared <= 4; step++) {
        imaginary = 2 * real * imaginary + c_imaginary;
        real = real_squared - imaginary_squared + c_real;
        real_squared = real * real;
        imaginary_squared = imaginary * imaginary;
    }
    return real_squared + imaginary_squared <= 4;
}

static void *plot_rows(void *unused) {
    for (int y; (y = next_row++) < size;)
        for (int x = 0; x < size; x++)
            if (is_inside(2.0 * x / size - 1.5, 2.0 * y / size - 1))
                image[(size_t)y * row_bytes + x / 8] |= 128 >> x % 8;
    return unused;
}

int main(int argc, char **argv) {
    size = argc > 1 ? atoi(argv[1]) : 0;
    row_bytes = (size + 7) / 8;
    if (!(image = calloc(size, row_bytes))) return 2;
    pthread_t helpers[THREADS];
    for (int i = 1; i < THREADS; i++)
        if (pthread_create(&helpers[i], NULL, plot_rows, NULL)) return 2;
    plot_rows(NULL);
    for (int i = 1; i < THREADS; i++) pthread_join(helpers[i], NULL);
    printf("P4\n%d %d\n", size, size);
    fwrite(image, row_bytes, size, stdout);
    free(image);
}
