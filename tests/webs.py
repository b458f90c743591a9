"""For the tests of the web door: the real daemon with sample mail learned, and a client."""

import http.client
import json
import re
from email.utils import formatdate, make_msgid, parseaddr
from types import SimpleNamespace
from urllib.parse import urlencode

import yaml
from listening import free_port
from mailboxes import RULES
from support import ROOT, Daemon, until

from filterd.engine import Engine
from filterd.mail import parse
from filterd.training import interleave
from filterd.web.tokens import Tokens

SAMPLES = yaml.safe_load((ROOT / "filterd/demo/mail.yaml").read_text())


def sample(entry):
    """A new message from [sender, subject, text]."""
    sender, subject, text = entry
    name = make_msgid(domain=parseaddr(sender)[1].partition("@")[2])
    head = f"From: {sender}\nTo: me@home.example\nSubject: {subject}\nDate: {formatdate()}\n"
    return f"{head}Message-ID: {name}\n\n{text}\n".replace("\n", "\r\n").encode()


def identity(raw):
    return parse(raw).identity()


class Site(Daemon):
    """`engine` is a second view of the daemon's state."""

    def __init__(self, home, *flags, web=(), **settings):
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        (home / "rules.yaml").write_text(RULES)
        web = {"listen": f"127.0.0.1:{self.port}", **dict(web)}
        super().__init__(home, *flags, rules="rules.yaml", web=web, **settings)
        self.engine, self.tokens = (
            Engine(self.state, database=settings.get("database")),
            Tokens(self.state),
        )
        self.profile = self.engine.profile()

    def learn_samples(self):
        ham, spam = ([parse(sample(each)) for each in SAMPLES[kind]] for kind in ("ham", "spam"))
        for message in interleave(ham, spam):
            self.profile.learn(message, message in spam, source="train")
        return self

    def start(self):
        super().start()
        accounts = lambda: self.get("/api/status").json["accounts"].values()  # noqa: E731
        until(lambda: all(each["state"] == "ok" for each in accounts()))

    def ask(self, method, path, body=None, profile="default", **headers):
        """`Sec_Fetch_Site="none"` is a header. With no `profile`, no token is sent."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if profile:
            headers["Authorization"] = f"Bearer {self.tokens.of(profile)}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = response.headers.get_content_type() == "application/json"
        answer = {"status": response.status, "headers": response.headers, "text": text}
        return SimpleNamespace(**answer, json=json.loads(text) if is_json else None)

    def get(self, path, **keys):
        return self.ask("GET", path, **keys)

    def post(self, path, body=b"", **keys):
        return self.ask("POST", path, urlencode(body) if isinstance(body, dict) else body, **keys)

    def decide(self, raw, profile="default"):
        """Puts a verdict on record."""
        answer = self.post("/api/filter", raw, profile=profile).json
        until(lambda: self.engine.profile(profile).decisions.label(identity(raw)))
        return answer

    def save_rules(self, text, profile="default"):
        form = hidden(self.get("/rules", profile=profile).text) | {"rules": text}
        form |= hidden(self.post("/rules", form | {"do": "try"}, profile=profile).text)
        return self.post("/rules", form | {"do": "save"}, profile=profile)

    def link(self):
        return self.post("/api/link").json["link"]

    def lessons(self, raw):
        """Every lesson about this message, as (label, source)."""
        sql = "SELECT label, source FROM lessons WHERE identity = ? ORDER BY seq"
        return self.engine.database.read(sql, (identity(raw),))

    def settled(self, raw, role):
        """Waits until the watcher knows it to be in that folder alone, and has acted on that."""
        sql = "SELECT role, key IS NULL, todo FROM copies WHERE identity = ?"
        until(lambda: self.engine.database.read(sql, (identity(raw),)) == [(role, 0, None)])

    def __exit__(self, *failure):
        self.engine.close()
        super().__exit__(*failure)


def hidden(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
