function ticket(issued) {
  let number = 1;
  while (issued.includes(number)) number++;
  return number;
}
