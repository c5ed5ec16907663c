"""Cuts a reply down to what the model said to its reader: no reasoning, and no later turn."""

import re
from collections.abc import Iterator

_THOUGHT = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis|seed:think"
_ANSWER = "answer|final_answer|final|solution"
_MARKERS = {
    "think": rf"<(?:{_THOUGHT})>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>",
    "channel": r"<\|channel\|>(?:analysis|commentary)",
    "thought": rf"</(?:{_THOUGHT})>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>",
    "final": r"<\|channel\|>final|assistantfinal",
    "answer": rf"<(?:{_ANSWER})>|<\|begin_of_solution\|>",
    "answered": rf"</(?:{_ANSWER})>|<\|end_of_solution\|>",
    "user": (
        r"(?:<\|im_start\|>|<\|start\|>|<start_of_turn>|<\|start_header_id\|>)(?:user|system)"
        r"|<[|\uff5c](?:user|system)[|\uff5c]>|\[INST\]"
    ),
    "assistant": (
        r"(?:<\|im_start\|>|<\|start\|>|<start_of_turn>|<\|start_header_id\|>)(?:assistant|model)"
        r"|<[|\uff5c]assistant[|\uff5c]>|\[/INST\]"
    ),
    "heading": (
        r"(?-i:^(?:\#{1,4} |\*\*)?(?:User|USER|Human|HUMAN)(?:\*\*)?:"
        r"|^\#\#\# Instruction:|^@@ Instruction|^user\n)"
    ),
    "end": (
        r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|eot|end|return|eos|file_sep|fim_pad"
        r"|end_of_turn|END_OF_TURN_TOKEN|END_RESPONSE|file_separator)\|>"
        r"|<[|\uff5c]end[▁_]of[▁_]sentence[|\uff5c]>|</s>|<eos>|<end_of_turn>|<file_sep>|<EOT>"
    ),
    "fence": r"</?(?:code|pre|python|output|response)(?: [^<>\n]{0,60})?>|\[/?(?:PYTHON|CODE)\]",
    "token": r"<[|\uff5c][\w▁]{1,40}[|\uff5c]>|<s>|<bos>",
}
MARKER = re.compile("|".join(f"(?P<{kind}>{text})" for kind, text in _MARKERS.items()), re.I | re.M)
_MAY_HOLD_MARKER = re.compile(
    r"<[\w/|\uff5c]|◁|\[/?[A-Z]{4}|assistantfinal|User|USER|Human|HUMAN|\nuser\n| Instruction"
)
# A marker in a string, a docstring or inline code is only being talked about.
_QUOTED = (
    r""":\n[ \t]{1,40}r?(?P<quotes>\"\"\"|''')(?s:.{0,2000}?)(?P=quotes)"""
    r"""|(?<![\w"'])[rbf]{0,2}(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')|(?<!`)`[^`\n]{1,200}`(?!`)"""
)
_QUOTED_OR_MARKER = re.compile(f"{_QUOTED}|{MARKER.pattern}", re.I | re.M)
_CODE = re.compile(r"\b(?:def \w+\(|return\b|lambda\b)")
_QUOTED_FENCE = re.compile(r"^ {0,3}> ?```", re.M)
_BOUNDS = ("think", "channel", "thought", "final", "end", "user")
_FENCE = "\n```\n"


def may_hold_marker(text: str) -> bool:
    """A quick test that errs towards yes."""
    return bool(_MAY_HOLD_MARKER.search(text))


def spoken_part(reply: str) -> str:
    """With plain line ends, and a fence wherever a tag set code apart."""
    text = reply.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if may_hold_marker(text):
        text = _Turn().read(text)
    if "> `" in text and _QUOTED_FENCE.search(text):
        text = re.sub(r"(?m)^ {0,3}>(?: |$)", "", text)
    return text


class _Turn:
    def __init__(self) -> None:
        self._said: list[str] = []
        self._hidden_by: str | None = None
        self._has_text = self._has_code = False

    def read(self, text: str) -> str:
        markers = list(_markers_in(text))
        closes = [match.start() for kind, match in markers if kind in ("thought", "final")]
        # The opening tag is often part of the chat template, and so not in the reply.
        if next((kind for kind, _ in markers if kind in _BOUNDS), None) in ("thought", "final"):
            self._hidden_by = "think"
        last_code = max((match.start() for match in _CODE.finditer(text)), default=-1)
        position = 0
        for kind, match in markers:
            self._say(text[position : match.start()])
            position = match.end()
            if self._ends_at(kind):
                break
            if kind == "answer" and self._hidden_by == "think" and closes and position < closes[-1]:
                continue  # the model is only planning its answer
            self._follow(kind, code_follows=last_code >= position)
        else:
            self._say(text[position:])
        return "".join(self._said)

    def _say(self, text: str) -> None:
        if not self._hidden_by:
            self._said.append(text)
            self._has_text = self._has_text or bool(text.strip())
            self._has_code = self._has_code or bool(_CODE.search(text))

    def _ends_at(self, kind: str) -> bool:
        if kind == "heading":
            return self._has_code and self._hidden_by in (None, "answered")
        if kind in ("end", "user"):
            return self._hidden_by == "think" or (self._has_text and self._hidden_by != "channel")
        return False

    def _follow(self, kind: str, *, code_follows: bool) -> None:
        if kind in ("think", "channel", "user"):
            self._hidden_by = kind
        elif kind in ("thought", "final"):
            # A second closing tag shows that what came since the first was still thought.
            if self._hidden_by in (None, "answered") and code_follows:
                self._said.clear()
                self._has_text = self._has_code = False
            self._hidden_by = None
            self._said.append("\n")
        elif kind == "assistant" and self._hidden_by == "user":
            self._hidden_by = None
        elif kind == "answer" and self._hidden_by != "user":
            self._hidden_by = None
            self._said.append(_FENCE)
        elif kind in ("answered", "fence") and not self._hidden_by:
            self._said.append(_FENCE)
            if kind == "answered" and self._has_code:
                self._hidden_by = kind


def _markers_in(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for match in _QUOTED_OR_MARKER.finditer(text):
        kind = match.lastgroup
        if kind in _MARKERS and not (kind == "think" and _is_mid_line(text, match.start())):
            yield kind, match


def _is_mid_line(text: str, position: int) -> bool:
    """As in "# drop the <think> tags", which opens nothing."""
    before = text[max(0, position - 200) : position].rpartition("\n")[2].rstrip()
    return bool(before) and before[-1] not in ">].!:`"
