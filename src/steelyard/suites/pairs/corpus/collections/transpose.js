function transpose(rows) {
  const columns = [];
  for (const row of rows) {
    if (row.length !== rows[0].length) {
      throw new RangeError("rows differ in length");
    }
    for (const [index, cell] of row.entries()) {
      if (index === columns.length) {
        columns.push([]);
      }
      columns[index].push(cell);
    }
  }
  return columns;
}
