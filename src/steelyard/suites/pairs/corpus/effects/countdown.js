function countdown(start) {
  if (start < 0 || start > 100) {
    throw new RangeError("out of range");
  }
  for (let n = start; n > 0; n--) {
    console.log(`${n}...`);
  }
  console.log("Go");
  return start + 1;
}
