"""The outgoing proxy: a mail client's SMTP server, in front of its real one.

The login is passed through to that server over verified TLS, line by line; we never decode or keep
it. Mail goes on unchanged, and its recipients become correspondents.
"""

import asyncio
import logging

from aiosmtpd.smtp import syntax

from filterd.config.doors import Submission
from filterd.doors.judge import Judge, profile_for
from filterd.doors.listeners import Connection
from filterd.doors.spool import Content
from filterd.engine import Filter
from filterd.folders.meaning import describe
from filterd.mail import Message
from filterd.smtp.client import HopError
from filterd.smtp.proxy import Proxy, RefusalError, SmtpDoor
from filterd.smtp.session import MAX_COMMAND
from filterd.smtp.wire import Reply

log = logging.getLogger(__name__)

# Not those that bind a login to its TLS connection, nor ANONYMOUS, which proves nothing.
MECHANISMS = ("PLAIN", "LOGIN", "XOAUTH2", "OAUTHBEARER", "CRAM-MD5")
MAX_FAILED_LOGINS = 5  # a client tries each mechanism in turn


class SubmissionDoor(SmtpDoor):
    name = "submission"

    def __init__(self, settings: Submission, judge: Judge) -> None:
        super().__init__(settings, judge, settings.upstream, verify=True)
        self.settings = settings

    def connect(self, peer: str, open_now: set[Connection]) -> asyncio.BaseProtocol:
        return Outgoing(self, peer, open_now)


class Outgoing(Proxy):
    def __init__(self, door: SubmissionDoor, peer: str, open_now: set[Connection]) -> None:
        super().__init__(door, door.settings, peer, open_now)
        self.door, self._settings = door, door.settings
        self._failed_logins = 0

    @property
    def _private(self) -> bool:
        return self._settings.listen.local or bool(self.session and self.session.ssl)

    @property
    def _signed_in(self) -> bool:
        return bool(self.session and self.session.authenticated)

    def _mechanisms(self) -> list[str]:
        offered = self.hop.extensions.get("AUTH", "").split()
        return [each for each in MECHANISMS if each in offered or not self.hop.connected]

    async def offers(self) -> list[str]:
        if not self._private:
            return []
        if not self._signed_in:  # a new connection would not be
            await self.reach_hop()
        offers: list[str] = [
            each for each in ("8BITMIME", "SMTPUTF8", "DSN") if each in self.hop.extensions
        ]
        mechanisms = self._mechanisms()
        return [*offers, " ".join(("AUTH", *mechanisms))] if mechanisms else offers

    @syntax("AUTH mechanism")
    async def smtp_AUTH(self, arg: str) -> None:
        await self.answer(self._log_in(arg or ""))

    async def _log_in(self, arg: str) -> Reply:
        assert self.session
        if not self._private:
            return Reply(538, "5.7.11 Say STARTTLS first")
        if self._signed_in or not self.session.extended_smtp:
            return Reply(503, "5.5.1 AUTH comes once, after EHLO")
        if not self.hop.connected:
            await self.hop.connect()
        if arg.partition(" ")[0].upper() not in self._mechanisms() or not arg.isprintable():
            return Reply(504, "5.5.4 Your server does not offer this way to log in")
        reply = await self.hop.command(f"AUTH {arg}")
        while reply.code == 334:
            reply = await self.hop.command(await self._response_to(reply))
        self.session.authenticated = reply.code == 235
        if not self._signed_in:
            self._failed_logins += 1
            log.warning("submission: the server refused a login from %s", self.peer or "a socket")
            if self._failed_logins >= MAX_FAILED_LOGINS:
                return Reply(421, "4.7.0 Too many failed logins")
        return reply

    async def _response_to(self, challenge: Reply) -> str:
        """What is not a response cancels the login."""
        self.working = False
        await self.say(challenge)
        try:
            line = (await self._reader.readline()).strip().decode("ascii")
        except ValueError:
            line = "*"
        self.working = True
        return line if line.isprintable() and len(line) <= MAX_COMMAND else "*"

    def failure(self, error: Exception) -> Reply:
        """The user reads this, so it has the cause. A lost login needs a new connection."""
        if not isinstance(error, HopError):
            return super().failure(error)
        return Reply(421 if self._signed_in else 454, f"4.4.1 filterd {error}")

    async def begin(self, sender: str, parameters: list[str]) -> Reply:
        if not self._signed_in:
            return Reply(530, "5.7.0 Log in first")
        return await self.relay("MAIL", "FROM", sender, parameters)

    async def deliver(self, content: Content) -> Reply:
        profile = profile_for(self.sender or "", self._settings.profiles) or "default"
        recipients = self.recipients
        spam = await self.judge.attempt(content, profile, _is_spam, "submission: not scored")
        if spam and self._settings.refuse_spam and not self.judge.dry_run:
            raise RefusalError(550, "5.7.1 filterd: this looks like spam, so it was not sent")
        if (reply := await self.hop.send([memoryview(content)])).ok:
            self.judge.later(
                content,
                profile,
                lambda mail_filter, message: mail_filter.sent(message, recipients),
                "submission: correspondents not noted",
            )
        return reply


def _is_spam(mail_filter: Filter, message: Message) -> bool:
    verdict = mail_filter.score(message)
    if verdict.label == "spam":
        log.warning(
            "submission: outgoing mail looks like spam: %s (score %.1f)",
            describe(message),
            verdict.score,
        )
    return verdict.label == "spam"
