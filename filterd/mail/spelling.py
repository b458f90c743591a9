"""One spelling for text that reads the same."""

import re
import unicodedata

_INVISIBLE = (
    "\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef"
)
_UNSEEN = re.compile(rf"[{_INVISIBLE}\s]")
_SPACES = re.compile("   *")  # two fixed characters in front make the search fast
_PLAIN = bytes(range(32, 127)) + b"\n"
_STYLED = re.compile("[\U0001d400-\U0001d7ff\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")
_ACCENT = re.compile("[\u0300-\u036f\u3099\u309a]")


def tidy(text: str) -> str:
    """Each run of white space as one space, no invisible characters, one spelling for a letter."""
    if len(text) < 200 and text.isascii() and text.isprintable():
        return " ".join(text.split())
    # Most text has few unusual characters, so it is quicker to search only those.
    if unusual := text.encode().translate(None, _PLAIN).decode():
        for character in set(_UNSEEN.findall(unusual)):
            text = text.replace(character, " " if character.isspace() else "")
        if not unusual.isascii():
            text = _normalised(text, unusual)
    return _SPACES.sub(" ", text.replace("\n", " ")).strip()


def _normalised(text: str, unusual: str) -> str:
    if _STYLED.search(unusual):
        text = _STYLED.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    if _ACCENT.search(unusual):  # in slices, since sorting a run of accents takes quadratic time
        text = re.sub(r".{1,200}\S{0,50}", lambda run: unicodedata.normalize("NFC", run[0]), text)
    return text
