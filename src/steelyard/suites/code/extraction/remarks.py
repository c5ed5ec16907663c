"""Reads what a reply says about its own code. Each look is at a bounded stretch of English."""

import re
from itertools import pairwise

from steelyard.suites.code.extraction.pieces import Piece

_REACH = 400
_VERSION = r"(?:\w+ )?(?:version|approach|way|solution|implementation|code|attempt|example)"
_COUNTEREXAMPLE = re.compile(
    r"(?:common|typical|classic|frequent|tempting) (?:mistake|error|pitfall|bug)"
    r"|^\W*(?:do not|don't|never|avoid) (?:do|doing|write|writing|use|using)\b|what not to"
    r"|(?:for|in|by) (?:comparison|contrast)|would (?:be wrong|be incorrect|fail|not work)"
    rf"|\b(?:wrong|incorrect|buggy|broken|bad|flawed|naive|original) {_VERSION}"
    r"(?:\W*$| is| would| might| looks| was:| \()"
    r"|(?:following|below)\b.{0,40}\b(?:wrong|incorrect|fails)|^\W*(?:wrong|incorrect|bad)\W*$"
    r"|^#\W*(?:wrong|incorrect|bad|buggy) ?[-:(]|\btempt(?:ed|ing) to\b",
    re.I,
)
_CORRECTION = re.compile(
    r"\b(?:fix[a-z]*|correct(?:ed|ion)?|final|instead|revis\w+|rewrit\w+|updated?|improved?|better"
    r"|above|previous|oops|wait|sorry|again|let me|was(?!:$)|made|so|without|avoids|avoiding"
    r"|doesn't|does not|no longer|unlike|than|replac\w+)\b",
    re.I,
)
_REWRITE = re.compile(
    r"\b(?:corrected|fixed|final|revised|updated) (?:function )?"
    r"(?:body|version|code|implementation|solution|function|answer)(?: is| below)?\W*$",
    re.I,
)
_ASIDE = re.compile(
    r"\b(?:alternative(?:ly)?|(?:can|could) also|bonus|for (?:completeness|reference|fun)"
    r"|if you(?:'d| would)? (?:\w+ )?(?:prefer|want|need|like|have|rather))\b"
    r"|^\W*(?:an? )?(?:recursive|iterative|one-liner?) version\W*$",
    re.I,
)
_RETRACTION = re.compile(
    r"\b(?<!never )(?<!no )"
    r"(?:wait|oops|sorry|hmm+|actually|however|let me|let's|mistake|wrong|incorrect[a-z]*|bug[a-z]*"
    r"|fail[a-z]*|fix[a-z]*|corrected|correction|final|revis\w+|better|improv\w+|optimi[sz]\w+|faster"
    r"|more efficient|slow|inefficient|(?:not|\w+n't|only) (?:work|handle|right|correct)s?"
    r"|(?:full|complete) (?:code|solution|function|implementation))\b",
    re.I,
)
_DRAFT = re.compile(r"\b(?:draft|sketch|outline|(?:first|initial) (?:attempt|try|idea))\b", re.I)
_THIS = r"(?:but )?(?:this|that|it)(?: (?:last )?(?:one|version|approach|code|solution))?"
_DISOWNED = re.compile(
    rf"{_THIS} (?:is (?:wrong|incorrect|buggy)|fails|does(?: not|n't) work)", re.I
)
_ENDORSED = re.compile(
    rf"{_THIS} is (?:the one I|what I|(?:the |my )?(?:recommended|preferred|best|better|final))"
    r"|I(?:'d| would)? (?:recommend|prefer|go with|use) this",
    re.I,
)
_RECOMMENDED_HEADING = re.compile(r"\((?:recommended|preferred)\)", re.I)
_KIND = r"(?:approach|option|method|version|solution|implementation)"
_LABEL = re.compile(rf"^[#* ]*+{_KIND} #?([1-9A-D])\b", re.I | re.M)
_ORDINALS = {"first": "1", "second": "2", "third": "3"}
_NAMED = (
    rf"\*{{0,2}}(?:{_KIND} #?([1-9]|(?-i:[A-D]))"
    rf"|the \*{{0,2}}(first|second|third) (?:{_KIND}|one))\b"
)
_RECOMMENDATION = re.compile(
    rf"(?:\bI(?:'d| would)? (?:recommend|suggest|prefer|go with)|(?:^|[.:*] )(?:use|go with))"
    rf"(?: using)? {_NAMED}(?!\W{{1,3}}(?:only|if|when)\b)"
    rf"|{_NAMED}\*{{0,2}}(?: \([^()\n]{{0,40}}\))? is (?:\w+ly )?(?:the )?"
    r"(?:recommended|preferred|best|better)\b(?! (?:only|if|when|for)\b)",
    re.I | re.M,
)
_OTHER_LANGUAGE = re.compile(r"```(?!py)[a-z][\w+#-]*+\s*+\Z", re.I)


def is_counterexample(piece: Piece, text: str) -> bool:
    sentence = lead_in(piece, text)
    return bool(_COUNTEREXAMPLE.search(sentence)) and not _CORRECTION.search(sentence)


def is_rewrite(piece: Piece, text: str) -> bool:
    return bool(_REWRITE.search(lead_in(piece, text)))


def is_aside(piece: Piece, answer: Piece, text: str) -> bool:
    """Shown beside an answer that the reply has not taken back."""
    if piece.block == answer.block or is_taken_back(answer, piece, text):
        return False
    before, after = lead_in(piece, text), _follow_up(piece, text)
    if _ENDORSED.match(after) or _RECOMMENDED_HEADING.search(before):
        return False
    return bool(
        _ASIDE.search(before)
        or _DISOWNED.match(after)
        or _RECOMMENDED_HEADING.search(lead_in(answer, text))
    )


def is_taken_back(earlier: Piece, later: Piece, text: str) -> bool:
    between = text[max(earlier.end, later.start - 5 * _REACH) : later.start]
    return bool(_RETRACTION.search(between) or _DRAFT.search(lead_in(earlier, text)))


def opens_another_language(piece: Piece, text: str) -> bool:
    return bool(_OTHER_LANGUAGE.search(text, max(0, piece.start - 40), piece.start))


def recommended(options: list[Piece], text: str) -> Piece | None:
    """The option that the closing words pick, if they pick just one."""
    closing = _RECOMMENDATION.findall(text, options[-1].end)
    picks = {_ORDINALS.get(name, name) for name in ("".join(m).lower() for m in closing)}
    if len(picks) != 1:
        return None
    labelled: dict[str, Piece] = {}
    label, start = None, 0
    for option in options:
        label = [label, *_LABEL.findall(text, start, option.start)][-1]
        start = option.end
        if label:
            labelled[label.lower()] = option
    if labelled:
        return labelled.get(picks.pop())
    # A draft that was taken back may or may not have been counted.
    if any(is_taken_back(earlier, later, text) for earlier, later in pairwise(options)):
        return None
    return {str(number): option for number, option in enumerate(options, 1)}.get(picks.pop())


def _follow_up(piece: Piece, text: str) -> str:
    """The words after the fence that closes a piece's block."""
    return text[piece.end : piece.end + _REACH].partition("```")[2].lstrip()


def lead_in(piece: Piece, text: str) -> str:
    """The sentence or comment that introduces a piece."""
    for line in reversed(text[max(0, piece.start - _REACH) : piece.start].split("\n")):
        if line.startswith(("    ", "\t")) and line.strip() and not piece.indent:
            break
        words = re.split("```|~~~", line)[0].strip()
        if words and not words.startswith(("import ", "from ")):
            return re.split(r"(?<=[.!?]) ", words)[-1]
    return ""
