function logline(level, message) {
  const name = ["DEBUG", "INFO", "WARN", "ERROR"][Math.min(Math.max(level, 0), 3)];
  return `${name}: ${message}`;
}
