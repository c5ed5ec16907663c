def audit(payments, limit):
    return sum(not 0 <= payment <= limit for payment in payments)
