"""Who owns a host name, and what it looks like to a reader."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

# The Cyrillic and Greek letters that pass for Latin ones.
_LOOKALIKES = str.maketrans(
    "аеорсухіјѕԁһӏԛԝкмтвнαεικνορτυχβηζμıɑɡ0i1",
    "aeopcyxljsdhlqwkmtbhaelkvoptuxbhzmlagoll",
)
_LOOKALIKES |= {code: code for code in range(128) if code not in _LOOKALIKES}  # a miss is slow
_FREE_MAILBOX = re.compile(
    r"(?:g(?:oogle)?mail|yahoo|ymail|hotmail|outlook|live|msn|aol|icloud|gmx|mail|email|yandex"
    r"|proton(?:mail)?|zoho(?:mail)?|tutanota|rediffmail|qq|163|126|sina|naver|daum|seznam|web"
    r"|libero|inbox|usa|consultant|accountant|financier|post|dr)(?:\.com?)?\.[a-z]{2,3}"
)


@lru_cache(4096)
def is_free_mailbox(domain: str) -> bool:
    """Anyone can have an address there, so it says nothing of who is writing."""
    return _FREE_MAILBOX.fullmatch(domain) is not None


def organisation(host: str) -> str:
    """The part that someone registered: example.co.uk for mail.example.co.uk."""
    host = readable(host)
    return host if host.count(".") < 2 else _registered(host)


def same_owner(one: str, other: str) -> bool:
    """Loads the public suffix list only when the last two labels leave it open."""
    if one == other:
        return bool(one)
    one, other = readable(one), readable(other)
    if one.rsplit(".", 2)[-2:] != other.rsplit(".", 2)[-2:]:
        return False
    return _registered(one) == _registered(other)


def readable(host: str) -> str:
    """With its xn-- labels as the letters that they stand for."""
    return ".".join(map(_label, host.split("."))) if "xn--" in host else host


def skeleton(text: str) -> str:
    """The same for two spellings that are easily taken for each other."""
    text = text.lower()
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text).lower()
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return text.translate(_LOOKALIKES).replace("rn", "m").replace("vv", "w")


def _label(label: str) -> str:
    try:
        text = label[4:].encode().decode("punycode") if label.startswith("xn--") else label
        text.encode()
    except UnicodeError:
        return label
    # xn--bank- decodes to plain "bank", and is no spelling of it.
    return label if text.isascii() else text


@lru_cache(4096)
def _registered(host: str) -> str:
    return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # 30 ms, which most messages never need

    return PublicSuffixList(accept_encoded_idn=False)
