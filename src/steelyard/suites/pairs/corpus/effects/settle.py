def settle(balance, changes):
    if balance < 0 or max(map(abs, [balance, *changes])) > 1_000_000:
        raise ValueError("out of range")
    for change in changes:
        if balance + change < 0:
            print(f"declined: {change}")
        else:
            balance += change
    return balance
