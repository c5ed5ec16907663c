"""Plots the Mandelbrot set as a bitmap."""

import sys


def is_inside(c_real, c_imaginary):
    real = imaginary = real_squared = imaginary_squared = 0.0
    for _ in range(50):
        imaginary = 2.0 * real * imaginary + c_imaginary
        real = real_squared - imaginary_squared + c_real
        real_squared, imaginary_squared = real * real, imaginary * imaginary
        if real_squared + imaginary_squared > 4.0:
            return False
    return True


def row(y, size):
    bits = bytearray((size + 7) // 8)
    for x in range(size):
        if is_inside(2 * x / size - 1.5, 2 * y / size - 1):
            bits[x // 8] |= 128 >> x % 8
    return bits


def main(size):
    sys.stdout.buffer.write(f"P4\n{size} {size}\n".encode())
    sys.stdout.buffer.writelines(row(y, size) for y in range(size))


if __name__ == "__main__":
    main(int(sys.argv[1]))
