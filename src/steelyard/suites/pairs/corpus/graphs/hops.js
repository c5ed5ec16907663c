function hops(edges, start, goal) {
  const distances = new Map([[start, 0]]);
  const queue = [start];
  // The queue grows while it is read.
  for (const node of queue) {
    for (const edge of edges) {
      if (edge.length !== 2) {
        throw new RangeError("not an edge");
      }
      const [tail, head] = edge;
      if (tail === node && !distances.has(head)) {
        distances.set(head, distances.get(node) + 1);
        queue.push(head);
      }
    }
  }
  return distances.get(goal) ?? -1;
}
