"""OAuth2 against Dovecot's XOAUTH2, with a token server on loopback."""

import base64
import hashlib
import json
import os
import secrets
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests
from conftest import require
from dovecot import Dovecot
from mailboxes import RULES, ImapUser, mail
from support import Daemon, until
from typer.testing import CliRunner
from websites import website

from filterd.cli import application
from filterd.config import load, oauth
from filterd.setup import consent

PASSDB = "passdb {{\n driver = oauth2\n mechanisms = xoauth2\n args = {}\n}}"
INTROSPECTION = """introspection_url = {}/introspect
introspection_mode = post
active_attribute = active
active_value = true
"""


class Provider:
    def __init__(self):
        self.user, self.live, self.refresh, self.asked = None, set(), None, {}
        self.pending, self.refreshes = 1, 0

    def __call__(self, path, fields):
        if path == "/introspect":
            return 200, {"active": fields["token"] in self.live, "email": self.user}
        if path == "/auth":
            self.asked = fields
            answer = {"code": "granted", "state": fields["state"]}
            return 302, f"{fields['redirect_uri']}/?{urlencode(answer)}"
        if path == "/device":
            return 200, {"device_code": "d", "user_code": "WDJB", "verification_uri": "here"} | {
                "interval": 0
            }
        if error := self.refusal(fields):
            return 400, {"error": error}
        self.refresh = secrets.token_hex()
        self.live.add(token := secrets.token_hex())
        return 200, {"access_token": token, "refresh_token": self.refresh, "expires_in": 3600}

    def refusal(self, fields):
        if fields["client_id"] != "mine":
            return "invalid_client"
        if fields["grant_type"] == "refresh_token":
            self.refreshes += 1
            return "invalid_grant" if fields["refresh_token"] != self.refresh else None
        if fields["grant_type"] == "authorization_code":
            digest = hashlib.sha256(fields["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
            same = fields["redirect_uri"] == self.asked["redirect_uri"]
            return None if same and proof == self.asked["code_challenge"] else "invalid_grant"
        self.pending -= 1
        return "authorization_pending" if self.pending >= 0 else None


@pytest.mark.parametrize(("name", "flow"), [
    ("google", []), ("microsoft", []), ("microsoft", ["--device-code"]),
])  # fmt: skip
def test_sign_in_then_outlive_the_token(tmp_path, monkeypatch, name, flow):
    require("dovecot")
    provider = Provider()

    def browse(url):
        forged = dict(parse_qsl(urlsplit(url).query))["redirect_uri"] + "/?code=x&state=y"
        assert requests.get(forged, timeout=30).status_code == 400
        requests.get(url, timeout=30)

    monkeypatch.setattr(consent, "browse", browse)
    with website(provider) as site, tempfile.NamedTemporaryFile("w") as conf:
        os.chmod(conf.name, 0o644)
        print(INTROSPECTION.format(site), file=conf, flush=True)
        urls = {f"{each}_url": f"{site}/{each}" for each in ("auth", "token", "device")}
        monkeypatch.setitem(oauth.PROVIDERS, name, urls | {"scope": "mail"})
        with (
            Dovecot(extra=PASSDB.format(conf.name)) as server,
            closing(ImapUser(server, tmp_path)) as user,
        ):
            provider.user = user.name
            keys = {key: user.account[key] for key in ("host", "port", "ca_file", "login")}
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in keys.items()]
            arguments = ["setup", "me@home.example", "--oauth", name, "--client-id=mine", *flow]
            done = CliRunner().invoke(application(), arguments + flags, catch_exceptions=False)
            assert "Signed in" in done.output
            token_file = load().accounts[0].oauth.token_file
            assert token_file.stat().st_mode & 0o777 == 0o600
            section = {"provider": name, "client_id": "mine", "token_file": str(token_file)} | urls
            outlive(tmp_path, user, provider, keys | {"name": "test", "oauth": section})


def outlive(home, user, provider, account):
    def expire():
        """The server ends the connection and refuses the token, as providers do after an hour."""
        provider.live.clear()
        kick = ["doveadm", "-c", user.server.root / "conf", "kick", user.name]
        subprocess.run(kick, check=True, capture_output=True)

    (home / "rules.yaml").write_text(RULES)
    with Daemon(home, accounts=[account], rules="rules.yaml") as daemon:
        until(lambda: "watching" in daemon.log)
        assert provider.refreshes == 0
        expire()
        user.deliver(mail("spam"))
        until(lambda: "moved to Junk" in daemon.log)
        assert provider.refreshes == 1
        token = json.loads(Path(account["oauth"]["token_file"]).read_text())
        assert token["refresh_token"] == provider.refresh
        provider.refresh = "revoked"
        expire()
        until(lambda: "filterd setup" in daemon.status()["accounts"]["test"]["detail"])
    assert token["access_token"] not in daemon.log
