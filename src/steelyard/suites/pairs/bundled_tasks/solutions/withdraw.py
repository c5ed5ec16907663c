def withdraw(balance, amount):
    if not 1 <= amount <= balance:
        raise ValueError("amount must be from 1 to balance")
    return balance - amount
