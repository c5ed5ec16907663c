function isPalindrome(text) {
  const letters = text.replace(/[^A-Za-z0-9]/g, "").toLowerCase();
  return letters === [...letters].reverse().join("");
}
