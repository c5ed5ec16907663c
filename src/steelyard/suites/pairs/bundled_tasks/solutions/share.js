function share(total, people) {
  if (total < 0 || people < 1) throw new RangeError("total or people is too small");
  return Math.floor(total / people);
}
