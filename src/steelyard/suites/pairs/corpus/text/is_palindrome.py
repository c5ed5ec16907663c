import re


def is_palindrome(text):
    letters = re.sub(r"[^A-Za-z0-9]", "", text).lower()
    return letters == letters[::-1]
