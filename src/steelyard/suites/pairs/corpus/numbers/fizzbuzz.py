def fizzbuzz(n):
    if n < 1 or n > 1_000_000:
        raise ValueError("out of range")
    if n % 15 == 0:
        return "FizzBuzz"
    if n % 3 == 0:
        return "Fizz"
    if n % 5 == 0:
        return "Buzz"
    return str(n)
