def cell(row, column, height, width):
    if not 0 <= row < height:
        raise ValueError("row is outside the grid")
    if not 0 <= column < width:
        raise ValueError("column is outside the grid")
    return row * width + column
