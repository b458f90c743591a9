"""The page in the real Chromium, against Dovecot and the real daemon."""

import shutil
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import require
from letters import letter
from mailboxes import ImapUser, mail
from playwright.sync_api import expect, sync_playwright
from webs import SAMPLES, Site, identity, sample

from filterd.mail import parse

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory, dovecot):
    require("chromium")
    home = tmp_path_factory.mktemp("browser")
    with (
        closing(ImapUser(dovecot, home)) as user,
        Site(home, accounts=[user.account]).learn_samples() as site,
        sync_playwright() as playwright,
    ):
        site.user = user
        site.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=FLAGS
        )
        yield site


@pytest.fixture
def page(site):
    """Signed in. It must ask for nothing but our own pages, and break no policy."""
    with site.browser.new_context() as context:
        page, asked, logged = context.new_page(), [], []
        page.on("request", lambda request: asked.append(request))
        page.on("console", lambda message: logged.append(message.text))
        page.goto(site.link())
        yield page
        assert all(r.url.startswith(site.origin) and r.resource_type == "document" for r in asked)
        assert not [line for line in logged if "Policy" in line]


def press(page, text):
    """By keyboard alone."""
    page.wait_for_load_state()
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
    raise AssertionError(f"Tab never reaches {text}")


def test_a_message_is_found_rescued_and_put_back_by_keyboard(site, page):
    site.user.deliver(raw := mail("spam"))
    site.settled(raw, "junk")
    expect(page.locator("#accounts")).to_contain_text("Working")
    press(page, "Decisions")
    page.get_by_role("searchbox").fill(parse(raw).subject)
    press(page, "Search")
    expect(page.locator(".decision")).to_contain_text("Matches your rule “test-spam”")
    press(page, "Not spam")
    expect(page.locator(".decision")).to_contain_text("You marked it as not spam")
    site.settled(raw, "inbox")
    assert (site.user.where(raw), site.lessons(raw)) == (["INBOX"], [("ham", "web")])
    page.reload()
    press(page, "Undo")
    site.settled(raw, "junk")
    press(page, parse(raw).subject)
    press(page, "Block")
    press(page, "Senders")
    expect(page.locator("main")).to_contain_text("desk@spam.example")
    press(page, "Remove")
    expect(page.locator("main")).not_to_contain_text("desk@spam.example")


def test_the_review_queue_teaches_and_takes_back(site, page):
    site.decide(sample(SAMPLES["missed"]))
    press(page, "Review")
    first = page.locator("article .subject").first.get_attribute("href")
    press(page, "Spam")
    assert site.profile.ledger.label(first.rpartition("/")[2]).label == "spam"
    expect(page.locator(f"[href='{first}']")).to_have_count(0)
    press(page, "Undo")
    assert site.profile.ledger.label(first.rpartition("/")[2]) is None
    press(page, "Skip these")
    expect(page.locator(f"[href='{first}']")).to_have_count(0)


def test_a_rule_shows_its_hits_before_it_can_be_saved(site, page):
    text = "- name: bakery\n  when:\n    - {from: bakery.example}\n  then: 0.5\n"
    press(page, "Rules")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    page.get_by_label("Your rules").fill(text)
    press(page, "Show what they would hit")
    expect(page.locator("#result")).to_contain_text("It would harm 2 good messages")
    expect(page.locator("#result")).to_contain_text("Receipt for order 2291")
    press(page, "Save")
    expect(page.get_by_label("Your rules")).to_have_value(text)
    assert "bakery" in site.post("/api/score", letter(From="a@bakery.example")).json["rules"]


def test_mail_stays_text_and_every_view_fits_a_phone_in_light_and_dark(site, page):
    markup = '<img src="/pixel"><script>document.title=1</script>'
    raw = letter(
        html=f"{markup}&lt;b&gt;bold&lt;/b&gt; {'w' * 500}",
        Subject=f"{markup}{'W' * 200}\u202e",
        From='"<i>Desk</i>" <desk@markup.example>',
    )
    site.decide(raw)
    page.set_viewport_size({"width": 320, "height": 640})
    root, message = page.url, f"message/{identity(raw)}"
    for path in ("", "decisions", "review", "rules", "senders", "nothing", message):
        page.goto(root + path)
        assert page.locator("img, script, b, i, iframe").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
        backgrounds = []
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert backgrounds == ["rgb(245, 246, 248)", "rgb(18, 21, 26)"]
    expect(page.locator("h1")).to_contain_text(markup)
    expect(page.locator(".text")).to_contain_text("<b>bold</b>")


def test_another_server_on_loopback_learns_nothing_and_cannot_spoil_the_session(site):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.send_header("Set-Cookie", "neighbour=1; Path=/")
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server,
        site.browser.new_context() as context,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (page := context.new_page()).goto(site.link())
        ours, (cookie,) = page.url, context.cookies()
        for path in ("/", "/decisions", "/sign-in", f"/{'0' * 32}/"):
            page.goto(ours)
            with page.expect_navigation():
                page.evaluate(f"location = 'http://127.0.0.1:{server.server_port}{path}'")
            heard.append(page.evaluate("document.cookie + document.referrer"))
        server.shutdown()
        assert "Cookie: neighbour=1" in (everything := "".join(heard))
        for secret in (cookie["value"], cookie["path"].strip("/")):
            assert secret not in everything
        assert page.goto(ours).status == 200


def test_signing_out(page):
    ours = page.url
    press(page, "Sign out")
    assert page.goto(ours).status == 401
    expect(page.get_by_role("alert")).to_contain_text("Run filterd web")
