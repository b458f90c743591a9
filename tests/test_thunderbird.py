"""The built plugin in the real Thunderbird, against Dovecot and the real daemon.

Account 1 is IMAP, which the daemon watches. Account 2 is POP3, which it does not.
"""

import json
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import require
from dovecot import Dovecot
from listening import free_port
from mailboxes import ImapUser, mail, message_id
from support import ROOT, until
from thunderbird import Thunderbird, account
from webs import Site, identity

from filterd.store.senders import Kind

POP3 = """protocols = imap lmtp pop3
service pop3-login {{
 inet_listener pop3 {{\n port = {}\n }}
 inet_listener pop3s {{\n port = 0\n }}
}}"""
IMAP, POP = 1, 2


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    require("dovecot", "thunderbird", "make")
    home, port = tmp_path_factory.mktemp("thunderbird"), free_port()
    xpi = home / "filterd.xpi"
    subprocess.run(["make", "xpi", f"XPI={xpi}", f"PYTHON={sys.executable}"], cwd=ROOT, check=True)
    with (
        Dovecot(extra=POP3.format(port)) as server,
        closing(ImapUser(server, home)) as user,
        closing(ImapUser(server, home)) as pop_user,
        Site(home, accounts=[user.account]) as site,
    ):
        prefs = account(IMAP, "imap", server.port, user.name, "Watched")
        prefs |= account(POP, "pop3", port, pop_user.name, "Unwatched")
        with Thunderbird(home, xpi, prefs) as bird:
            bird.user, bird.pop_user, bird.site = user, pop_user, site
            paste(bird, site.command("web", "--pair").stdout, "Paired with the profile “default”")
            yield bird


def paste(bird, line, answer):
    until(
        lambda: bird.in_page("options.html", "return !!document.querySelector('[type=checkbox]')")
    )
    bird.in_page(
        "options.html",
        f"""const input = document.querySelector("#pairing"); input.value = {json.dumps(line)};
        input.dispatchEvent(new content.Event("input"))""",
    )
    until(lambda: answer in bird.in_page("options.html", "return document.body.textContent"))


def tick(bird, number):
    bird.in_page("options.html", f"document.querySelector('[value=account{number}]').click()")


def opened(bird, raw, role):
    bird.user.deliver(raw)
    bird.site.settled(raw, role)
    bird.show(IMAP, role, message_id(raw))
    return raw


def popup(bird, wanted):
    """Opens the toolbar button's popup, and waits for these words in it."""
    bird.run("toolbarButton().click()")
    until(lambda: wanted in bird.in_page("popup.html", "return document.body?.textContent ?? ''"))


def press_in_popup(bird, text):
    bird.in_page(
        "popup.html",
        f"""const button = [...document.querySelectorAll("button")]
            .find(each => each.textContent == "{text}");
        content.setTimeout(() => button.click())""",
    )


def test_a_wrong_pairing_is_refused_and_the_good_one_stays(rig):
    paste(rig, "filterd+http://other.example:80/#default.0", "not a pairing line")
    paste(rig, f"filterd+{rig.site.origin}/#default.0", "does not know this pairing")
    opened(rig, mail("spam"), "junk")
    assert until(rig.banner).startswith("This looks like spam. Matches your rule “test-spam”.")


@pytest.mark.parametrize("button", ["Not spam", "Always allow"])
def test_the_banner_rescues_a_message_and_that_counts_once(rig, button):
    raw = opened(rig, mail("spam").replace(b"desk@", button[:3].encode() + b"@"), "junk")
    rig.press(button)
    rig.site.settled(raw, "inbox")
    assert (rig.user.where(raw), rig.site.lessons(raw)) == (["INBOX"], [("ham", "thunderbird")])
    allowed = rig.site.profile.senders.load()[Kind.ALLOW]
    assert (f"{button[:3].lower()}@spam.example" in allowed) == (button == "Always allow")


@pytest.mark.parametrize("button", ["Spam", "Block"])
def test_good_mail_has_no_banner_and_the_toolbar_button_junks_it(rig, button):
    raw = opened(rig, mail("ham").replace(b"desk@", button.encode() + b"@"), "inbox")
    popup(rig, "This looks like good mail. Matches your rule “test-ham”.")
    assert rig.banner() is None
    press_in_popup(rig, button)
    rig.site.settled(raw, "junk")
    assert (rig.user.where(raw), rig.site.lessons(raw)) == (["Junk"], [("spam", "thunderbird")])
    blocked = rig.site.profile.senders.load()[Kind.BLOCK]
    assert (f"{button.lower()}@ham.example" in blocked) == (button == "Block")


def test_unsure_mail_has_a_banner_until_it_is_answered(rig):
    rules = (f"- {{name: w{n}, when: [{{subject: w{n}w}}], then: {n / 4}}}\n" for n in range(60))
    rig.site.save_rules("".join(rules))
    tried = (mail(f"w{n}w") for n in range(60))
    raw = next(r for r in tried if rig.site.post("/api/score", r).json["label"] == "unsure")
    opened(rig, raw, "inbox")
    assert until(rig.banner).startswith("This may be spam.")
    rig.press("Not spam")
    until(lambda: rig.banner() is None)
    assert (rig.user.where(raw), rig.site.lessons(raw)) == (["INBOX"], [("ham", "thunderbird")])


def test_a_messages_own_style_cannot_hide_or_cover_the_banner(rig):
    style = (
        "<style>filterd-banner, section { display: none !important }"
        "div { position: fixed; inset: 0; z-index: 2147483647 }</style><div>Words</div>"
    )
    opened(rig, mail("spam", style, "Content-Type: text/html\n"), "junk")
    until(rig.banner)
    on_top = """const {x, y, height} = banner().getBoundingClientRect();
        return height > 20 && banner().ownerDocument.elementFromPoint(x + 9, y + 9).localName"""
    assert rig.run(on_top) == "filterd-banner"


def test_thunderbirds_spam_button_teaches_and_its_own_flags_do_not(rig):
    rig.user.deliver(flagged := mail("ham"))
    rig.fetch(IMAP, "inbox", message_id(flagged))
    raw = opened(rig, mail("ham"), "inbox")
    rig.run(  # as the adaptive filter does, when it is also set to mark spam as read
        """const f = folder(1, "inbox"), its = [header(1, "inbox", args[0])];
        f.setJunkScoreForMessages(its, 100, "plugin", 99); f.markMessagesRead(its, true)""",
        message_id(flagged),
    )
    rig.run("await plugin().terminateBackground(); goDoCommand('cmd_markAsJunk')")  # as when idle
    until(lambda: rig.site.lessons(raw) == [("spam", "thunderbird")])
    rig.show(IMAP, "inbox", message_id(raw))
    rig.run("goDoCommand('cmd_markAsNotJunk')")
    until(lambda: rig.site.lessons(raw)[1:] == [("ham", "thunderbird")])
    assert rig.site.lessons(flagged) == []


def test_new_pop3_spam_is_filed_and_teaches_nothing(rig):
    tick(rig, POP)
    good, spam, other = mail("ham"), mail("spam"), mail("ham")
    for raw in (spam, other, good):
        rig.pop_user.deliver(raw)
    rig.fetch(POP, "inbox", message_id(good))
    rig.show(POP, "junk", message_id(spam))
    until(lambda: rig.site.profile.decisions.label(identity(spam)) == "spam")
    assert rig.site.lessons(spam) + rig.site.lessons(good) == []
    rig.press("Not spam")
    until(lambda: rig.run("return !!header(2, 'inbox', args[0])", message_id(spam)))

    # Set to move what is marked, Thunderbird's button takes the message away as it flags it.
    rig.run(
        """const s = server(2);
        Services.prefs.setBoolPref("mail.spam.manualMark", true);
        s.setStringValue("spamActionTargetAccount", s.serverURI);
        s.setBoolValue("moveOnSpam", true); s.spamSettings.initialize(s)"""
    )
    rig.show(POP, "inbox", message_id(other))
    rig.run("goDoCommand('cmd_markAsJunk')")
    rig.fetch(POP, "junk", message_id(other))
    rig.run("Services.prefs.clearUserPref('mail.spam.manualMark')")
    until(lambda: rig.site.lessons(other) == [("spam", "thunderbird")])


def test_filing_in_an_account_that_is_also_watched_teaches_nothing(rig):
    """The plugin is first, since the daemon's watcher is away while the message comes."""
    site, watching = rig.site, rig.site.config.read_text()
    site.stop()
    site.config.write_text(watching[watching.index("rules:") :])
    site.start()
    tick(rig, IMAP)
    rig.user.deliver(raw := mail("spam"))
    until(lambda: rig.run("folder(1, 'inbox').updateFolder(null)") or rig.user.find("Junk", raw))
    tick(rig, IMAP)
    site.stop()
    site.config.write_text(watching)
    site.start()
    site.settled(raw, "junk")
    assert (rig.user.where(raw), site.lessons(raw)) == (["Junk"], [])


def test_with_the_daemon_down_it_says_so_quietly_and_mail_reads(rig):
    rig.site.stop()
    try:
        rig.user.put("Junk", raw := mail("spam", "Still readable."))
        rig.show(IMAP, "junk", message_id(raw))
        until(lambda: rig.run("return toolbarButton().getAttribute('badge')") == "off")
        text = rig.run("return reader.getMessagePaneBrowser().contentDocument.body.textContent")
        assert ("Still readable." in text, rig.banner()) == (True, None)
        popup(rig, "filterd is not running")
        rig.in_page("popup.html", "content.setTimeout(() => content.close())")
    finally:
        rig.site.start()
