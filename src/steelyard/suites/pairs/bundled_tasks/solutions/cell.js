function cell(row, column, height, width) {
  if (row < 0 || row >= height) {
    throw new RangeError("row is outside the grid");
  }
  if (column < 0 || column >= width) {
    throw new RangeError("column is outside the grid");
  }
  return row * width + column;
}
