"""The `web` section: the page, the API and the metrics."""

import re
from typing import Annotated

from pydantic import AfterValidator

from filterd.config.base import Name, OneOrMany
from filterd.config.doors import Address, Listen, Listening, Seconds


def _loopback(address: Address) -> Address:
    if address.path or not address.local:
        raise ValueError(
            "use a port on loopback, such as 127.0.0.1:8025; to reach it from elsewhere, use an SSH"
            " tunnel, or an HTTPS proxy and `url`"
        )
    return address


def _origin(text: str) -> str:
    if not re.fullmatch(r"https://[a-z0-9.-]+(:[0-9]{1,5})?", url := text.lower().rstrip("/")):
        raise ValueError("write it like https://filter.example.org, with no path")
    return url.removesuffix(":443")


class Web(Listening):
    listen: Annotated[Listen, AfterValidator(_loopback)] = Address("", "127.0.0.1", 8025)
    timeout: Seconds = 60
    url: Annotated[str, AfterValidator(_origin)] | None = None  # of an HTTPS proxy in front
    admins: Annotated[tuple[Name, ...], OneOrMany] | None = None

    def link(self, one_time_pass: str) -> str:
        origin = self.url or f"http://{self.listen}"
        return f"{origin}/sign-in?link={one_time_pass.replace('%', '%25')}"
