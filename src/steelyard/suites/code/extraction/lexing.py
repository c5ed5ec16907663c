"""Finds where a Python statement ends, in text that may not be Python."""

import re

FENCE = re.compile(
    r"(?:`{3,}+|~{3,}+)[ \t]*+"
    r"(?:(?i:python3?|py3?)\b[ \t]*+|(?i:python)(?=def |import |from )|[\w+#-]++[ \t]*+$)?",
    re.M,
)
TRIPLE_QUOTED = r'"""(?>(?:[^"\\]++|\\.|"(?!""))*)"""' + r"|'''(?>(?:[^'\\]++|\\.|'(?!''))*)'''"
_TOKEN = re.compile(
    rf"""(?P<skip>\#[^\n]*+|\\\n|{TRIPLE_QUOTED})|(?P<unclosed>\"\"\"|''')"""
    r"""|"(?>(?:[^"\\\n]++|\\.)*)"?|'(?>(?:[^'\\\n]++|\\.)*)'?"""
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<newline>\n)|(?P<fence>`|~~~)",
    re.S,
)
_NEXT_CODE = re.compile(r"(?>(?:[ \t]*+(?:#[^\n]*+)?\n)*)([ \t]*+)(?=[^#])")
_CLAUSE = re.compile(r"(?:else|finally)[ \t]*:|(?:elif|except)\b[^\n]*:|elif ?\(")
_COMPOUND = re.compile(r"@|(?:async|def|class|if|for|while|try|with|match)\b")
_LOST_INDENT = re.compile(r"\n[ \t]*+(?:return\b|(?:if|for|while) [^\n]*:$|\w++ = )", re.M)
_SENTENCE = re.compile(r"[A-Z][a-z']*,? [a-z`]+ \w")


def statement_end(text: str, start: int, indent: int) -> int:
    """The end of the statement at `start`, with its decorators, its suite and its clauses."""
    end = _logical_line_end(text, start)
    if not _COMPOUND.match(text, start):
        return end
    decorating = text[start] == "@"
    while text.startswith("\n", end) and (line := _NEXT_CODE.match(text, end + 1)):
        width, first = len(line[1]), line.end()
        if text.startswith(("`", "~~~"), first) or _SENTENCE.match(text, first):
            break
        if width == indent and text[end - 1] == ":" and _LOST_INDENT.match(text, end):
            return _logical_line_end(text, first)
        if width <= indent:
            if width < indent or not (decorating or _CLAUSE.match(text, first)):
                break
            decorating = text[first] == "@"
        end = _logical_line_end(text, first)
    return end


def _logical_line_end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup
        if kind == "open":
            depth += 1
        elif kind == "close":
            depth -= 1
        elif kind == "fence" or (kind == "newline" and depth <= 0):
            return token.start()
        elif kind == "unclosed":
            break
    return len(text)


def dedented(source: str, indent: int) -> str:
    return re.sub(rf"(?m)^[ \t]{{1,{indent}}}", "", source) if indent else source
