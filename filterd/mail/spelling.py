"""One spelling for text that reads the same."""

import re
import unicodedata

_INVISIBLE = (
    "\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef"
)
_UNSEEN = re.compile(rf"[{_INVISIBLE}\s]")
_ASCII = bytes(range(128))
_CONTROLS = {*range(9), *range(14, 28), 127}
_PLAIN = bytes(0 if code in _CONTROLS else max(code, 32) for code in range(256))
_SPACES = re.compile(b"   *")  # two fixed characters in front make the search fast
_STYLED = re.compile("[\U0001d400-\U0001d7ff\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")
_ACCENT = re.compile("[\u0300-\u036f\u3099\u309a]")


def tidy(text: str) -> str:
    """Each run of white space as one space, no invisible characters, one spelling for a letter."""
    if not text.isascii():
        text = _normalised(text)
    if len(text) < 300 and text.isprintable():
        return " ".join(text.split()) if "  " in text else text.strip()
    return _SPACES.sub(b" ", text.encode().translate(_PLAIN).replace(b"\0", b"")).strip().decode()


def _normalised(text: str) -> str:
    # Most text has few unusual characters, so it is quicker to search only those.
    unusual = text.encode().translate(None, _ASCII).decode()
    unseen = {each: " " * each.isspace() for each in set(_UNSEEN.findall(unusual))}
    if len(unseen) > 20:
        text = text.translate(str.maketrans(unseen))
    else:  # much quicker for a few
        for character, replacement in unseen.items():
            text = text.replace(character, replacement)
    if _STYLED.search(unusual):
        text = _STYLED.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    if _ACCENT.search(unusual):  # in slices, since sorting a run of accents takes quadratic time
        text = re.sub(r".{1,200}\S{0,50}", lambda run: unicodedata.normalize("NFC", run[0]), text)
    return text
