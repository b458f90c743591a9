"""For the tests of the listening doors: the doors in this process, a next hop, and a client."""

import os
import re
import socket
import socketserver
import threading
from contextlib import suppress

import yaml
from mailboxes import RULES

from filterd.config import load
from filterd.doors.group import Doors
from filterd.engine import Engine

_PORTS = iter(range(11_000 + os.getpid() % 50 * 400, 32_000))
OUR_HEADERS = re.compile(rb"X-Spam-Flag: (YES|NO)\r?\nX-Spam-Status: .*\n(?:\t.*\n)+")


def free_port():
    """From below the kernel's own range, so that it is still free a while later."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no free port")


def untagged(raw):
    """The flag, and what follows our headers."""
    match = OUR_HEADERS.match(raw)
    assert match, raw[:300]
    return match[1].decode(), raw[match.end() :]


def on_the_wire(raw):
    return (b"\n" + raw).replace(b"\n.", b"\n..")[1:] + b".\r\n"


class Running:
    """One door, with RULES in force, for the length of a `with` block."""

    def __init__(self, home, section, dry_run=False, accounts=(), **keys):
        self.port = free_port()
        (home / "rules.yaml").write_text(RULES)
        settings = {"state": "state", "rules": "rules.yaml", "accounts": list(accounts)}
        settings[section] = {"listen": f"127.0.0.1:{self.port}", **keys}
        (home / "config.yaml").write_text(yaml.safe_dump(settings))
        self.config = load(home / "config.yaml")
        self.engine = Engine(self.config.state, self.config.rules)
        self.doors = Doors(self.engine, dry_run)

    def decisions(self):
        return self.engine.database.read("SELECT profile, door, label FROM decisions ORDER BY id")

    def __enter__(self):
        self.doors.start()
        self.doors.configure(self.config)
        return self

    def __exit__(self, *_):
        self.doors.stop()
        self.doors.join(1)
        self.engine.close()


class Talk:
    """An SMTP client, a line at a time. Replies come back as text."""

    def __init__(self, port, greet=True):
        self.socket = socket.create_connection(("127.0.0.1", port), 60)
        self.file = self.socket.makefile("rb")
        self.greeting = self.reply()
        self.offers = self.say("EHLO client.example") if greet else ""

    def reply(self):
        lines = [self.file.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self.file.readline())
        return b"".join(lines).decode()

    def say(self, line):
        self.socket.sendall(line if isinstance(line, bytes) else line.encode() + b"\r\n")
        return self.reply()

    def begin(self, to="me@home.example", sender="desk@away.example"):
        for line in (f"MAIL FROM:<{sender}>", f"RCPT TO:<{to}>", "DATA"):
            assert (reply := self.say(line))[0] in "23", reply

    def send(self, raw, **envelope):
        self.begin(**envelope)
        return self.say(on_the_wire(raw))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()


class Hop(socketserver.ThreadingTCPServer):
    """A next hop that keeps what it hears. `answers` maps the start of a line to a reply, to ""
    for hanging up, or to a function that gives one of those; "." stands for the end of DATA."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Conversation)
        self.url = f"smtp://127.0.0.1:{self.server_address[1]}"
        self.commands, self.wire = [], []
        offers = ("hop", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR HELO SOURCE")
        self.answers = {
            "greeting": "220 hop",
            "EHLO": "".join(f"250-{each}\r\n" for each in offers) + "250 SIZE",
            "DATA": "354 go on",
            ".": "250 queued as 42",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def mail(self):
        return [each.replace(b"\r\n.", b"\r\n") for each in self.wire]

    def close(self):
        self.shutdown()
        self.server_close()


class _Conversation(socketserver.StreamRequestHandler):
    def answer(self, line):
        answers = reversed(self.server.answers.items())
        reply = next((reply for start, reply in answers if line.startswith(start)), "250 fine")
        if not (reply := reply() if callable(reply) else reply):
            raise ConnectionError
        self.wfile.write(reply.encode() + b"\r\n")
        return reply

    def handle(self):
        with suppress(ConnectionError):
            self.answer("greeting")
            while line := self.rfile.readline().decode().removesuffix("\r\n"):
                self.server.commands.append(line)
                if self.answer(line).startswith("354"):
                    lines = []
                    while (each := self.rfile.readline()) not in (b".\r\n", b".\n"):
                        if not each:
                            return
                        lines.append(each)
                    self.server.wire.append(b"".join(lines))
                    self.answer(".")
