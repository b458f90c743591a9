"""Seeded mail of two kinds, in any script, for the tests of the learner and the engine."""

import random

from letters import letter

LATIN = "abcdefghijklmnopqrstuvwxyz"
HAM = (
    "meeting agenda minutes draft review budget schedule garden dinner weekend thanks project "
    "report holiday tickets library lecture notes chapter kitchen"
)
SPAM = (
    "winner prize casino bonus cheap pills discount offer loan guaranteed exclusive jackpot "
    "replica watches profit earnings miracle bargain lottery voucher"
)
COMMON = "the and you for with this that have from about today will your please more here"


class Post:
    """Both kinds have the same sort of headers, so the wording is all there is to learn."""

    def __init__(self, seed=1, alphabet=LATIN, space=" "):
        self.chance = random.Random(seed)
        self.script = str.maketrans(LATIN + " ", alphabet + "\0") | {32: space}

    def text(self, spam, length=60):
        words = (SPAM if spam else HAM).split() + COMMON.split()
        return " ".join(self.chance.choices(words, k=length)).translate(self.script)

    def mail(self, spam, body=None, **more):
        number = self.chance.randrange(10**9)
        headers = {
            "From": f"desk{number % 97}@host{number % 89}.example",
            "Subject": self.text(spam, 4),
            "Message_ID": f"<{number}@example.net>",
        }
        return letter(body or self.text(spam), **headers | more)

    def lessons(self, ham, spam):
        labels = [False] * ham + [True] * spam
        self.chance.shuffle(labels)
        return [(self.mail(label), label) for label in labels]


def campaign(name, code):
    """Two of these share most of their words, with each other and with good mail."""
    return letter(
        f"Dear {name}, thanks for the meeting about the budget. Your parcel {code} is waiting at "
        "our depot because a customs fee is unpaid. Settle the small charge this weekend and we "
        "will schedule the delivery at once. Kind regards, the dispatch office",
        From=f"dispatch@{name}-depot.example",
        Subject=f"Parcel {code} is waiting",
    )
