"""Daemons that share a PostgreSQL database, for the tests and for benchmarks/cluster.py."""

import re
import socket

from listening import Talk, free_port, untagged
from mailboxes import RULES
from support import Daemon


class Node(Daemon):
    """With an SMTP proxy in front of `hop`, and spamd."""

    def __init__(self, home, url, hop, **settings):
        home.mkdir()
        (home / "rules.yaml").write_text(RULES)
        self.hop, self.smtp_port, self.spamd_port = hop, free_port(), free_port()
        smtp = {"listen": str(self.smtp_port), "deliver": hop.url}
        spamd = {"listen": str(self.spamd_port)}
        super().__init__(home, database=url, rules="rules.yaml", smtp=smtp, spamd=spamd, **settings)

    def spamd(self, verb, raw, headers=""):
        with socket.create_connection(("127.0.0.1", self.spamd_port), 60) as connection:
            head = f"{verb} SPAMC/1.5\r\nContent-length: {len(raw)}\r\n{headers}\r\n"
            connection.sendall(head.encode() + raw)
            with connection.makefile("rb") as reply:
                return reply.read().decode()

    def tell(self, raw, spam):
        """The name of the status, such as EX_OK."""
        headers = f"Message-class: {'spam' if spam else 'ham'}\r\nSet: local\r\n"
        return self.spamd("TELL", raw, headers).split()[2]

    def check(self, raw):
        """Whether it is spam, and its score."""
        flag, score = re.search(r"Spam: (\w+) ; (\S+)", self.spamd("CHECK", raw)).groups()
        return flag == "True", float(score)

    def relay(self, raw):
        """Whether it reaches the next hop flagged as spam."""
        raw, before = b"\r\n".join([*raw.splitlines(), b""]), len(self.hop.wire)
        with Talk(self.smtp_port) as talk:
            assert (reply := talk.send(raw)).startswith("250"), reply
        return untagged(self.hop.wire[before])[0] == "YES"

    def watches(self):
        """Whether its log says that it has an account."""
        said = re.findall("watching, with|not watched from here", self.log)
        return self.process.poll() is None and said[-1:] == ["watching, with"]
