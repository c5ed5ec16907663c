function buildOrder(rules) {
  const [neededBy, waiting] = [new Map(), new Map()];
  for (const rule of rules) {
    if (rule.length !== 2) {
      throw new RangeError("not a rule");
    }
    const [first, then] = rule;
    neededBy.set(first, [...(neededBy.get(first) ?? []), then]);
    waiting.set(first, waiting.get(first) ?? 0);
    waiting.set(then, (waiting.get(then) ?? 0) + 1);
  }
  const order = [];
  for (const [name, count] of waiting) {
    if (count === 0) order.push(name);
  }
  for (const name of order) {
    for (const later of neededBy.get(name) ?? []) {
      waiting.set(later, waiting.get(later) - 1);
      if (waiting.get(later) === 0) {
        order.push(later);
      }
    }
  }
  if (order.length < waiting.size) {
    throw new RangeError("the rules form a cycle");
  }
  return order;
}
