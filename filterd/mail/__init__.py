"""Reading mail: bytes in, a Message out."""

from filterd.mail.message import Message
from filterd.mail.mime import parse

__all__ = ["Message", "parse"]
