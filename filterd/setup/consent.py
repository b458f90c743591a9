"""Asking the user's provider for the first OAuth2 token, in a browser or with a device code."""

import secrets
import select
import sys
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from filterd.browser import browse
from filterd.config.oauth import OAuth
from filterd.errors import ConfigError
from filterd.folders.model import LoginError
from filterd.oauth import GrantError, session

PATIENCE = 600.0
Say = Callable[[str], None]


def by_browser(oauth: OAuth, secret: str | None, login: str, say: Say) -> dict[str, Any]:
    """A loopback redirect with PKCE. With the browser on another machine, its URL is pasted."""
    state, verifier, answers = secrets.token_urlsafe(), secrets.token_urlsafe(48), []

    def take(url: str) -> bool:
        answer = dict(parse_qsl(urlsplit(url.strip()).query))
        if ours := answer.get("state") == state:
            answers.append(answer)
        return ours

    class Redirect(BaseHTTPRequestHandler):
        timeout = 2  # browsers open spare connections and leave them silent

        def do_GET(self) -> None:
            ours = take(self.path)
            self.send_response(200 if ours else 400)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"You can go back to filterd now." if ours else b"Not expected.")

        def log_message(self, *_: Any) -> None:
            """The request holds the code."""

    with HTTPServer(("127.0.0.1", 0), Redirect) as server:
        host = "localhost" if oauth.provider == "microsoft" else "127.0.0.1"
        keys = {"redirect_uri": f"http://{host}:{server.server_port}", "scope": oauth.scope}
        with session(oauth, secret, code_challenge_method="S256", **keys) as opened:
            extra = {"access_type": "offline", "prompt": "consent"} if host != "localhost" else {}
            url, _ = opened.create_authorization_url(
                oauth.auth_url, state, verifier, login_hint=login, **extra
            )
            say("Open this address in a browser, and sign in:")
            say(url)
            sources: list[Any] = [server]
            if sys.stdin.isatty():
                say("If the browser is on another machine, paste here the address that it ends at.")
                sources.append(sys.stdin)
            Thread(target=browse, args=(url,), daemon=True).start()
            deadline = time.monotonic() + PATIENCE
            while not answers:
                ready, _, _ = select.select(sources, [], [], max(deadline - time.monotonic(), 0))
                if not ready:
                    raise LoginError("nobody signed in within ten minutes")
                if server in ready:
                    server.handle_request()
                elif not take(input()):
                    say("That is not the address; it starts with " + keys["redirect_uri"])
            if "code" not in (answer := answers[0]):
                raise GrantError(answer.get("error", ""), answer.get("error_description", ""))
            return dict(
                opened.fetch_token(oauth.token_url, code=answer["code"], code_verifier=verifier)
            )


def by_device_code(oauth: OAuth, secret: str | None, say: Say) -> dict[str, Any]:
    if not oauth.device_url:
        raise ConfigError(f"{oauth.provider} allows no device code for mail; drop --device-code")
    with session(oauth, secret) as opened:
        asking = {"client_id": oauth.client_id, "scope": oauth.scope}
        offer = opened.request("POST", oauth.device_url, data=asking, withhold_token=True).json()
    if not {"device_code", "user_code", "verification_uri"} <= offer.keys():
        raise GrantError(offer.get("error", ""), offer.get("error_description", ""))
    say(f"On any device, open {offer['verification_uri']} and enter {offer['user_code']}")
    pause, deadline = float(offer.get("interval", 5)), time.monotonic() + PATIENCE
    grant = "urn:ietf:params:oauth:grant-type:device_code"
    while time.monotonic() < deadline:
        time.sleep(pause)
        try:
            with session(oauth, secret) as opened:
                code = offer["device_code"]
                return dict(opened.fetch_token(oauth.token_url, grant_type=grant, device_code=code))
        except GrantError as error:
            if error.code not in ("authorization_pending", "slow_down"):
                raise
            pause += 5 * (error.code == "slow_down")
    raise LoginError("nobody signed in within ten minutes")
