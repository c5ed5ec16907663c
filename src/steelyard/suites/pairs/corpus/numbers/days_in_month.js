function daysInMonth(year, month) {
  if (year < 1 || year > 9999 || month < 1 || month > 12) {
    throw new RangeError("no such month");
  }
  if (month === 2) {
    const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
    return leap ? 29 : 28;
  }
  return [4, 6, 9, 11].includes(month) ? 30 : 31;
}
