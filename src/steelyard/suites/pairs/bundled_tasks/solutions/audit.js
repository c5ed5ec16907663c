function audit(payments, limit) {
  return payments.filter((payment) => payment < 0 || payment > limit).length;
}
