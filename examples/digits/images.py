"""scikit-learn's handwritten digits, split for training and testing."""

from sklearn.datasets import load_digits

TRAINING = 1000


def training_set():
    images, digits = load_digits(return_X_y=True)
    return images[:TRAINING], digits[:TRAINING]


def held_out():
    images, digits = load_digits(return_X_y=True)
    return [(n, images[n].tolist(), int(digits[n])) for n in range(TRAINING, len(digits))]
