def islands(rows):
    grid = list(map(list, rows))
    count = 0
    for y, row in enumerate(grid):
        for x, cell in enumerate(row):
            if cell == "#":
                sink(grid, x, y)
                count += 1
    return count


def sink(grid, start_x, start_y):
    waiting = [(start_x, start_y)]
    while waiting:
        x, y = waiting.pop()
        if 0 <= y < len(grid) and 0 <= x < len(grid[y]) and grid[y][x] == "#":
            grid[y][x] = "."
            waiting += [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
