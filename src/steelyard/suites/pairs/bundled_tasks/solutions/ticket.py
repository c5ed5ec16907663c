def ticket(issued):
    number = 1
    while number in issued:
        number += 1
    return number
