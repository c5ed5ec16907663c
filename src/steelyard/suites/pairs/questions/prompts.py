"""What a model is asked. The two sides' prompts differ only in the program."""

import re

from steelyard.llm.messages import Prompt
from steelyard.suites.pairs.corpus import tidied

WORDING = (
    "Read this program.\n\n{fence}\n{program}\n{fence}\n\n"
    "Question: {question}\n\n"
    'You may reason first. End your reply with one line that starts with "Answer:" and holds '
    "your answer alone: a value, yes or no, or one short sentence."
)


def prompt_for(program: str, question: str) -> Prompt:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", program))])
    # Line ends are a habit of whoever saved the file, and would count as a language's tokens.
    program = tidied(program).strip("\n")
    return Prompt(text=WORDING.format(fence=fence, program=program, question=question))
