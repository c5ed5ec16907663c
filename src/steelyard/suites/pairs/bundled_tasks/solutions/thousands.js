function thousands(n) {
  return String(n).replace(/\B(?=(\d{3})+$)/g, ",");
}
