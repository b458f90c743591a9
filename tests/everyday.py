"""Made-up mail that a model can learn, for the tests that need more than a deciding rule."""

import random

from mailboxes import mail

GOOD = "meeting agenda minutes draft lunch garden choir library report thanks tuesday notes figures"
BAD = "winner prize cash pills casino bonus guaranteed cheap lottery jackpot offer claim miracle"
STAMPS = (
    "Authentication-Results: mx.home.example; spf=pass smtp.mailfrom={0}\n"
    "Received: from {0} by mx.home.example; Mon, 4 Jan 2021 10:{1:02}:{2:02} +0000\n"
)


def everyday(spam, number):
    chance = random.Random(2 * number + spam)
    sender = f"{'deals' if spam else 'club'}{number % 5}"
    text = " ".join(chance.choices((BAD if spam else GOOD).split(), k=40))
    return mail(sender, text, STAMPS.format(f"{sender}.example", *divmod(number, 60)))


def fill(user, ham=60, spam=30):
    for number in range(ham):
        user.put("INBOX", everyday(False, number), "S", age=1000 - number)
    for number in range(spam):
        user.put("Junk", everyday(True, number * ham // spam), age=1000 - number)
