const DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

function ordinal(month, day) {
  if (month < 1 || month > 12) {
    throw new RangeError("month must be from 1 to 12");
  }
  if (day < 1 || day > DAYS[month - 1]) {
    throw new RangeError("day is not in the month");
  }
  return DAYS.slice(0, month - 1).reduce((sum, days) => sum + days, day);
}
