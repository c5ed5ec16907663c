function components(size, links) {
  if (size < 0 || size > 1000) {
    throw new RangeError("size out of range");
  }
  const parent = [...Array(size).keys()];

  function root(node) {
    while (parent[node] !== node) {
      parent[node] = parent[parent[node]];
      node = parent[node];
    }
    return node;
  }

  let count = size;
  for (const link of links) {
    if (link.length !== 2 || Math.min(...link) < 0 || Math.max(...link) >= size) {
      throw new RangeError("not a link");
    }
    const [a, b] = link.map(root);
    if (a !== b) {
      parent[a] = b;
      count -= 1;
    }
  }
  return count;
}
