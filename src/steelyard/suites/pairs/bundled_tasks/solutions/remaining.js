function remaining(deadline, now) {
  return Math.max(0, deadline - now);
}
