def modpower(x, exponent, modulus):
    return pow(x, exponent, modulus)
