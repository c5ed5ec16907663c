function hour(start, shift) {
  return (((start + shift) % 24) + 24) % 24;
}
