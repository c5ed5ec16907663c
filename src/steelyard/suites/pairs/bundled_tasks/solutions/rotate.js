function rotate(text, shift) {
  return text.replace(/[A-Za-z]/g, (letter) => {
    const first = letter >= "a" ? 97 : 65;
    return String.fromCharCode(first + ((letter.charCodeAt(0) - first + (shift % 26) + 26) % 26));
  });
}
