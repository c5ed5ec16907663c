"""Three versions of a digit reader. Each gets what its `setup` returned."""

import numpy as np
from images import training_set

from steelyard import program


def mean_images():
    images, digits = training_set()
    return np.array([images[digits == digit].mean(axis=0) for digit in range(10)])


@program(setup=mean_images)
def nearest_mean(pixels: list[float], means) -> int:
    return np.linalg.norm(means - pixels, axis=1).argmin()


@program(setup=training_set)
def nearest_neighbour(pixels: list[float], training) -> int:
    images, digits = training
    return digits[np.linalg.norm(images - pixels, axis=1).argmin()]


@program(setup=training_set)
def three_neighbours(pixels: list[float], training) -> int:
    images, digits = training
    nearest = np.linalg.norm(images - pixels, axis=1).argsort(kind="stable")[:3]
    return np.bincount(digits[nearest]).argmax()
