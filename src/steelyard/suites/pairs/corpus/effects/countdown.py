def countdown(start):
    if start < 0 or start > 100:
        raise ValueError("out of range")
    for n in range(start, 0, -1):
        print(f"{n}...")
    print("Go")
    return start + 1
