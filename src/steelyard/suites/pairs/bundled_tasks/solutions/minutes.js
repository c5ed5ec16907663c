function minutes(clock) {
  if (!/^([01][0-9]|2[0-3]):[0-5][0-9]$/.test(clock)) {
    throw new RangeError("clock must be a time from 00:00 to 23:59");
  }
  return Number(clock.slice(0, 2)) * 60 + Number(clock.slice(3));
}
