function islands(rows) {
  const grid = rows.map((row) => [...row]);
  let count = 0;
  for (const [y, row] of grid.entries()) {
    for (const [x, cell] of row.entries()) {
      if (cell === "#") {
        sink(grid, x, y);
        count += 1;
      }
    }
  }
  return count;
}

function sink(grid, startX, startY) {
  const waiting = [[startX, startY]];
  while (waiting.length > 0) {
    const [x, y] = waiting.pop();
    if (grid[y]?.[x] === "#") {
      grid[y][x] = ".";
      waiting.push([x + 1, y], [x - 1, y], [x, y + 1], [x, y - 1]);
    }
  }
}
