function portion(total, people) {
  if (people === 0) {
    throw new RangeError("people must not be 0");
  }
  return Math.floor(total / people);
}
