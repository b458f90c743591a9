"""The incoming proxy: scores mail, tags it, and hands it on by SMTP, by LMTP or into a Maildir.

It keeps no queue. The sender hears 250 only once the next hop has said so or the file is synced.
"""

import asyncio
import logging
import re

from aiosmtpd.smtp import syntax

from filterd.config import Config
from filterd.config.accounts import FolderNames
from filterd.config.doors import canonical
from filterd.doors.judge import Ask, Judge, aside, profile_for
from filterd.doors.listeners import Connection, on_this_machine
from filterd.doors.spool import Content
from filterd.doors.tagging import tagged
from filterd.smtp import maildir
from filterd.smtp.client import HopError
from filterd.smtp.proxy import Proxy, RefusalError, SmtpDoor
from filterd.smtp.wire import OK, Reply

log = logging.getLogger(__name__)

XFORWARD = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
_ATTRIBUTE = re.compile(rf"({'|'.join(XFORWARD)})=([!-~]{{1,400}})", re.I | re.A)
_ROUTING = re.compile(r"[@%!]")  # in a local part, these ask a trusting next hop to relay


class IncomingDoor(SmtpDoor):
    name = "smtp"

    def __init__(self, config: Config, judge: Judge) -> None:
        assert config.smtp
        self.settings, to = config.smtp, config.smtp.deliver
        verify = to.scheme == "smtps" or bool(self.settings.ca_file)
        super().__init__(self.settings, judge, to, verify)
        self.profile = config.smtp_profile
        self.folders = config.smtp_account.folders if config.smtp_account else FolderNames()
        self.maildir = to.path if to.scheme == "maildir" else None
        if self.maildir:
            maildir.create(self.maildir)

    def refusal(self, peer: str, full: bool) -> bytes | None:
        if not (self.settings.domains or on_this_machine(peer) or self.settings.trusts(peer)):
            return b"554 5.7.1 Your address is not in trusted_networks\r\n"
        return super().refusal(peer, full)

    def connect(self, peer: str, open_now: set[Connection]) -> asyncio.BaseProtocol:
        return Incoming(self, peer, open_now)


class Incoming(Proxy):
    def __init__(self, door: IncomingDoor, peer: str, open_now: set[Connection]) -> None:
        super().__init__(door, door.settings, peer, open_now)
        self.door, self._settings = door, door.settings
        self._trusted = door.settings.trusts(peer)
        self._from_our_server = self._trusted or on_this_machine(peer)
        self._forwarded: dict[str, str] = {}
        self._profile = door.profile

    async def offers(self) -> list[str]:
        if not self.door.maildir:
            await self.reach_hop()
        offers = ["8BITMIME", "SMTPUTF8", *({"DSN"} & self.hop.extensions.keys())]
        return [*offers, " ".join(("XFORWARD", *XFORWARD))] if self._from_our_server else offers

    @syntax("XFORWARD attribute=value ...")
    async def smtp_XFORWARD(self, arg: str | None) -> None:
        found = [_ATTRIBUTE.fullmatch(word) for word in (arg or "").split()]
        if not self._from_our_server:
            await self.push("550 5.7.0 Your address is not in trusted_networks")
        elif self.sender is not None:
            await self.push("503 5.5.1 A message has been begun already")
        elif not (found and all(found)):
            await self.push("501 5.5.4 Write it as XFORWARD attribute=value")
        else:
            self._forwarded |= {match[1].upper(): match[2] for match in found if match}
            await self.push(str(OK))

    async def reset(self) -> None:
        self._forwarded = {}
        await super().reset()

    async def begin(self, sender: str, parameters: list[str]) -> Reply:
        if self.door.maildir:
            return OK
        parameters = [each for each in parameters if not each.upper().startswith("AUTH=")]
        if self.hop.connected:
            try:
                return await self._begin(sender, parameters)
            except HopError:
                pass  # it may just have tired of waiting for us
        await self.hop.connect()
        return await self._begin(sender, parameters)

    async def _begin(self, sender: str, parameters: list[str]) -> Reply:
        """Tell the next hop who the client is, so that it does not take the mail for local."""
        about = self._forwarded
        if not about and not on_this_machine(self.peer):
            about = {"ADDR": "IPV6:" * (":" in self.peer) + self.peer, "SOURCE": "REMOTE"}
        known = self.hop.extensions.get("XFORWARD", "").split()
        words = [f"{name}={value}" for name, value in about.items() if name in known]
        line = " ".join(words)
        for each in words if len(line) > 500 else filter(None, [line]):
            await self.hop.command(f"XFORWARD {each}")
        return await self.relay("MAIL", "FROM", sender, parameters)

    async def add(self, recipient: str, parameters: list[str]) -> Reply:
        if self._settings.domains and not (self._trusted or self._ours(recipient)):
            return Reply(554, "5.7.1 Relay access denied")
        profile = profile_for(recipient, self._settings.profiles) or self.door.profile
        # DATA has one reply, so its recipients must share one verdict and one fate.
        if self.recipients and (
            profile != self._profile or self._settings.deliver.scheme == "lmtp"
        ):
            return Reply(452, "4.5.3 Send to this recipient in a transaction of its own")
        self._profile = profile
        return OK if self.door.maildir else await super().add(recipient, parameters)

    async def deliver(self, content: Content) -> Reply:
        self._forwarded = {}
        settings = self._settings
        # Mail from a stranger has passed no server of ours that could have checked it.
        authserv_ids = settings.authserv_id if self._from_our_server else ()
        ask = Ask(self.door.name, self._profile, authserv_ids)
        tag = await self.judge.tag(content, ask, len(self._open_now))
        limit = settings.reject_above
        if tag.spam and tag.verdict and limit is not None and tag.verdict.score > limit:
            log.info("smtp: rejected the spam from <%s>", self.sender)
            raise RefusalError(550, "5.7.1 Rejected as spam")
        parts = await aside(content, lambda: tagged(content, tag))
        if root := self.door.maildir:
            folders, final = self.door.folders, bool(tag.verdict) and not self.judge.dry_run
            await asyncio.to_thread(maildir.deliver, root, folders, parts, tag.spam, final)
            return OK
        return await self.hop.send(parts)

    def _ours(self, recipient: str) -> bool:
        local, at, domain = canonical(recipient).rpartition("@")
        if not at:
            return recipient.lower() == "postmaster"
        routed = recipient.startswith("@") or _ROUTING.search(local)
        return domain in self._settings.domains and not routed
