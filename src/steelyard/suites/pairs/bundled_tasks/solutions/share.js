function share(total, people) {
  if (total < 0) {
    throw new RangeError("total must not be negative");
  }
  if (people < 1) {
    throw new RangeError("people must be at least 1");
  }
  return Math.floor(total / people);
}
