function prefix(names) {
  let shared = names[0] ?? "";
  while (!names.every((name) => name.startsWith(shared))) shared = shared.slice(0, -1);
  return shared;
}
