function bits(n) {
  return n.toString(2).replaceAll("0", "").length;
}
