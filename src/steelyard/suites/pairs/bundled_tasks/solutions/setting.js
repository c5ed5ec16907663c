function setting(lines, key, fallback) {
  const found = lines.filter((line) => line.startsWith(key + "=")).pop();
  return found === undefined ? fallback : found.slice(key.length + 1);
}
