def merge_intervals(intervals):
    for pair in intervals:
        if len(pair) != 2 or not 0 <= pair[0] <= pair[1] <= 1_000_000:
            raise ValueError("not an interval")
    merged = []
    for start, end in sorted(intervals, key=lambda pair: pair[0]):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged
