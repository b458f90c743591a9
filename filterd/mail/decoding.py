"""Encoded bytes and header words to the text that a reader sees. Nothing here raises."""

import binascii
import codecs
import re
import unicodedata

import webencodings

_INVISIBLE = (
    "\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef"
)
# Mail uses these, but the web's table of labels leaves them out.
_MAIL_CHARSETS = {
    label: webencodings.Encoding(name, codecs.lookup(name))
    for label, name in [
        ("utf-7", "utf-7"),
        ("unicode-1-1-utf-7", "utf-7"),
        ("iso-2022-kr", "iso2022_kr"),
        ("hz-gb-2312", "hz"),
    ]
}
_ASCII_SUPERSETS = frozenset(("us-ascii", "utf-8", "iso-8859-1", "windows-1252"))
_UNSEEN = re.compile(rf"[{_INVISIBLE}\s]")
_SPACES = re.compile("   *")  # two fixed characters in front make the search fast
_PLAIN = bytes(range(32, 127)) + b"\n"
_STYLED = re.compile("[\U0001d400-\U0001d7ff\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")
_ACCENT = re.compile("[\u0300-\u036f\u3099\u309a]")
_WORD = re.compile(r"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=(?:\s++(?==\?))?")
_PADDED_JOIN = re.compile(rb"=[ \t]++\n")
_NOT_BASE64 = bytes(c for c in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([c])))


def to_text(data: bytes, charset: str = "") -> str:
    """Without a known charset it is UTF-8 or, as in mail clients, Windows-1252."""
    if charset in _ASCII_SUPERSETS and data.isascii():
        return data.decode()
    if encoding := charset and (_MAIL_CHARSETS.get(charset) or webencodings.lookup(charset)):
        text: str = webencodings.decode(data, encoding)[0]
        # UTF-7 alone can yield half a surrogate pair, which nothing could store or search.
        return text.encode(errors="replace").decode() if encoding.name == "utf-7" else text
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def from_base64(data: bytes) -> bytes:
    """Skips what is not base64, as a mail client does."""
    try:
        return binascii.a2b_base64(data)
    except binascii.Error:
        digits = data.translate(None, _NOT_BASE64 + b"=")
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def from_quoted_printable(data: bytes) -> bytes:
    """Gateways pad lines, which must not undo the = that joins two of them."""
    return binascii.a2b_qp(_PADDED_JOIN.sub(b"=\n", data) if b" \n" in data else data)


def decode_words(value: str) -> str:
    """A header value with its RFC 2047 words decoded, on one line."""
    if "=?" not in value:
        return value
    pieces = _WORD.split(value)
    text, pending = [pieces[0]], b""
    for at in range(1, len(pieces), 4):
        charset, kind, word, after = pieces[at : at + 4]
        # 8-bit text has no place in a word, and was decoded with the rest of the header.
        data = word.encode("utf-8" if charset.lower() == "utf-8" else "cp1252", "replace")
        pending += from_base64(data) if kind in "bB" else binascii.a2b_qp(data, header=True)
        # Senders split a character between two words, so neighbours are decoded together.
        if after or pieces[at + 4 : at + 5] != [charset]:
            text += to_text(pending, charset.lower()), after
            pending = b""
    return "".join(text).replace("\n", " ").replace("\r", " ")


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
