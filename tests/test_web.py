"""The API, the guards and the forms, over HTTP against the real daemon."""

import os
import re
import signal
import socket
import time
from contextlib import closing

import pytest
from conftest import require
from letters import letter
from listening import free_port
from mailboxes import MaildirUser, mail
from prometheus_client.parser import text_string_to_metric_families
from support import Daemon, filterd, until
from webs import SAMPLES, Site, hidden, identity, sample

from filterd.store.senders import Kind
from filterd.web.tokens import Tokens

PAGES = ("/", "/decisions", "/review", "/rules", "/senders")
MESSAGE_CALLS = ("score", "explain", "filter", "spam", "ham", "allow", "block", "forget")
RULE = "- {name: kumquat, when: [{subject: kumquat}], then: spam}\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two people, each with a Maildir and a profile; `default` is the admin."""
    home = tmp_path_factory.mktemp("web")
    me, other = MaildirUser(home / "me"), MaildirUser(home / "other")
    accounts = [
        me.account | {"name": "mine", "authserv_id": "mx.home.example"},
        other.account | {"name": "theirs", "profile": "zoë.b/c"},
    ]
    web = {"admins": "default", "max_size_mb": 2, "url": "https://filter.example.org"}
    with Site(home, accounts=accounts, web=web).learn_samples() as site:
        site.me, site.other, site.them = me, other, "zoë.b/c"
        yield site


def delivered(site, user, raw, role):
    user.deliver(raw)
    site.settled(raw, role)
    return raw


def act(site, action, raw, **keys):
    return site.post("/correct", {"action": action, "identity": identity(raw)}, **keys)


def exchange(site, data):
    with socket.create_connection(("127.0.0.1", site.port), 60) as client:
        client.sendall(data)
        with client.makefile("rb") as answer:
            return int(answer.readline().split()[1])


def head(site, *lines):
    start = ("POST /api/score HTTP/1.1", "Host: localhost")
    token = f"Authorization: Bearer {site.tokens.of('default')}"
    return "\r\n".join((*start, token, *lines, "", "")).encode()


def test_scoring_agrees_with_the_engine_and_leaves_no_trace(site):
    raw = sample(SAMPLES["new-spam"])
    answer, verdict = site.post("/api/score", raw).json, site.profile.score(raw)
    assert (answer["label"], answer["reasons"]) == (verdict.label, verdict.reasons)
    assert answer["score"] == pytest.approx(verdict.score)
    assert "reasons" not in site.post("/api/score?reasons=no", raw).json
    explained = site.post("/api/explain", raw).json
    assert explained["summary"]
    assert not any("(" in line for line in explained["summary"])
    assert (explained["decided"], explained["said"], site.lessons(raw)) == (None, None, [])


def test_a_lesson_counts_once_and_rescued_mail_is_never_junked(site):
    raw = mail("spam")
    assert site.decide(raw)["junk"]
    assert site.post("/api/ham", b"X-Mozilla-Status: 0001\r\n" + raw).json == {"changed": True}
    assert site.post("/api/ham", raw).json == {"changed": False}
    assert not site.decide(raw)["junk"]
    assert site.post("/api/explain", raw).json["said"] == "ham"
    assert site.post("/api/forget", raw).json == {"changed": True}
    assert site.post("/api/score", raw).json["label"] == "spam"


def test_mail_of_unknown_origin_proves_nothing_by_its_own_headers(site):
    site.profile.senders.add([(Kind.CORRESPONDENT, "desk@friend.example")])
    proof = "Authentication-Results: mx.home.example; dmarc=pass header.from=friend.example\n"
    raw = mail("friend", headers=proof)
    assert site.post("/api/explain", raw).json["rules"] == ["correspondent-unproven"]
    delivered(site, site.me, raw, "inbox")
    for call in ("filter", "explain"):
        assert site.post(f"/api/{call}", raw).json["rules"] == ["correspondent"]


@pytest.mark.parametrize("sender", ["me@home.example", "*@big.example", "nobody"])
def test_block_refuses_what_is_not_one_other_senders_address(site, sender):
    site.profile.senders.add([(Kind.OWN, "me@home.example")])
    before, raw = site.profile.senders.load(), letter(From=sender)
    assert site.post("/api/block", raw).status == 422
    assert (site.profile.senders.load(), site.lessons(raw)) == (before, [])


def test_everything_but_healthz_needs_the_token(site):
    assert site.get("/healthz", profile=None).text == "ok\n"
    session = site.tokens.issue("default", "session")
    wrong = ["", "Bearer", f"Bearer {site.tokens.of('default')}0", f"Bearer {session}", "Bearer é"]
    asks = [("GET", each) for each in (*PAGES, "/metrics", "/api/status", "/message/0", "/none")]
    asks += [("POST", f"/api/{each}") for each in (*MESSAGE_CALLS, "link")]
    asks += [("POST", each) for each in ("/correct", "/rules", "/senders")]
    for method, path in asks:
        for given in wrong:
            assert site.ask(method, path, profile=None, Authorization=given).status == 401


def test_a_link_signs_in_once_and_its_cookie_opens_only_the_page(site):
    path = site.link().removeprefix("https://filter.example.org")
    answer = site.get(path, profile=None).headers
    root, (cookie, *flags) = answer["location"], answer["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=strict", "Secure", f"Path={root}"} <= set(flags)
    assert site.tokens.of("default").partition(".")[2] not in path + cookie
    assert site.get(path, profile=None).status == 401
    browser = {"profile": None, "Cookie": cookie}
    for view in PAGES:
        page = site.get(root + view[1:], **browser)
        addresses = re.findall(r'(?:href|action)="(/[^"]*)', page.text)
        assert (page.status, {each[: len(root)] for each in addresses}) == (200, {root})
    for closed in ("/", "/api/status", f"{root}api/status", f"{root}metrics", f"/{'0' * 32}/"):
        assert site.get(closed, **browser).status == 401
    form = {"action": "remove", "sender": "a.example"}
    assert site.post(f"{root}senders", form, **browser).status == 403
    done = site.post(f"{root}senders", form, Origin=site.origin, **browser)
    assert (done.status, done.headers["location"]) == (303, f"{root}senders")


@pytest.mark.parametrize("opener", ["command", "plugin"])
def test_a_link_on_a_browsers_command_line_is_of_no_use_to_another_user(
    tmp_path, monkeypatch, opener
):
    def follow(link, user):
        os.seteuid(user)
        client = socket.socket()
        os.seteuid(0)
        client.connect(("127.0.0.1", site.port))
        client.sendall(f"GET {link.strip()} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        with client, client.makefile("rb") as answer:
            return int(answer.readline().split()[1])

    require("sh")
    monkeypatch.setenv("BROWSER", f"sh -c 'echo $0 >{tmp_path}/opened' %s")
    with Site(tmp_path) as site:
        site.command("web")
        link = (tmp_path / "opened").read_text()
        if opener == "plugin":
            link = site.post("/api/link?client=thunderbird").json["link"]
        assert [follow(link, 4321), follow(link, 0)] == [403, 303]
        theirs = f"/sign-in?link={site.tokens.issue('default', 'link', 1234)}"
        assert [follow(theirs, 4321), follow(theirs, 1234)] == [403, 303]
        assert follow(site.command("web", "--link").stdout, 4321) == 303


def test_a_link_from_before_the_daemon_started_is_refused(tmp_path, monkeypatch):
    site, earlier = Site(tmp_path), time.time() - 5
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: earlier)
        link = site.tokens.issue("default", "link")
    with site:
        assert site.get(f"/sign-in?link={link}", profile=None).status == 401


def test_passes_run_out_and_end_with_their_token(tmp_path, monkeypatch):
    tokens = Tokens(tmp_path)
    link, session = tokens.issue("a.b", "link"), tokens.issue("a.b", "session")
    assert (tokens.holder(link, "link"), tokens.holder(link, "session")) == ("a.b", None)
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert (tokens.holder(link, "link"), tokens.holder(session, "session")) == (None, "a.b")
    tokens.renew("a.b")
    assert tokens.holder(session, "session") is None
    assert (tmp_path / "tokens/a.b.token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "filter.example.org", "Origin": "https://filter.example.org"}, 200),
        ({"Origin": "moz-extension://1234", "Sec_Fetch_Site": "cross-site"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "rebound.example@localhost"}, 400),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_foreign_hosts_and_sites_are_refused(site, headers, status):
    for path in ("/healthz", "/senders", "/api/status"):
        assert site.get(path, **headers).status == status


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/api/score", b"", {}, 400, "empty"),
        ("/api/spam", b"\0\xff not mail", {}, 422, "not a message"),
        ("/api/spam", b"{}", {"Content_Type": "application/json"}, 415, "raw message"),
        ("/api/spam", b"x", {"Content_Encoding": "gzip"}, 415, "Content-Encoding"),
        ("/api/score?profile=x", b"x", {}, 400, "Unknown parameter"),
        ("/api/score?reasons=2", b"x", {}, 400, "yes or no"),
        ("/api/score", 20 << 20, {"Connection": "close"}, 413, "larger than 2 MB"),
        ("/api/score", [b"x" * 100_000] * 30, {}, 413, "larger than 2 MB"),
        ("/api/status", b"", {}, 405, "another method"),
        ("/api/nothing", b"", {}, 404, "nothing at this address"),
        ("/rules", 2 << 20, {}, 413, "larger than 1 MB"),
        ("/rules", b"rules=%ff", {}, 400, "UTF-8"),
        ("/rules", b"rules=-+name:+x", {}, 422, "Line 1"),
        ("/senders", b"action=allow&sender=what", {}, 422, "neither an address"),
        ("/correct", b"action=spam&identity=%00", {}, 404, "no longer on record"),
        ("/correct", b"action=spam&back=//other.example", {}, 400, "incomplete"),
        ("/decisions?page=-1", None, {}, 400, "counts from 1"),
        (f"/decisions?q={'x' * 201}", None, {}, 400, "at most 200"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(site, path, body, headers, status, cause):
    body = b"x" * body if isinstance(body, int) else body
    answer = site.ask("GET" if body is None else "POST", path, body, **headers)
    assert (answer.status, cause in answer.text) == (status, True)


def test_broken_http_gets_a_4xx(site):
    assert exchange(site, b"\x16\x03\x01 hello\r\n\r\n") == 400
    assert exchange(site, b"GET /healthz HTTP/1.1\r\n\r\n") == 400
    assert exchange(site, head(site, "Content-Length: many")) == 400
    assert exchange(site, head(site, f"Content-Length: {1 << 40}")) == 413
    assert exchange(site, head(site, f"X-Long: {'x' * (1 << 20)}")) == 431


def test_a_stalled_client_is_let_go_and_a_dry_run_junks_nothing(tmp_path):
    with Site(tmp_path, "--dry-run", web={"timeout": 1.5}) as site:
        with socket.create_connection(("127.0.0.1", site.port), 60) as silent:
            assert exchange(site, head(site, "Content-Length: 9") + b"From") == 408
            assert silent.recv(1) == b""
        answer = site.post("/api/filter", mail("spam")).json
        assert (answer["label"], answer["junk"]) == ("spam", False)


def test_a_token_reaches_only_its_own_profile(site):
    raw = delivered(site, site.me, mail("spam", "Quince words."), "junk")
    site.post("/senders", {"action": "allow", "sender": "quince.example"})
    assert site.save_rules("- {name: quince, when: [{to: zzz}], then: 1}").status == 303
    theirs = {"profile": site.them}
    for path in (*PAGES, "/metrics", "/api/status"):
        page = site.get(path, **theirs)
        assert page.status == 200
        for secret in ("quince", identity(raw), ">mine<", '"mine"', "test-spam"):
            assert secret not in page.text.lower(), (path, secret)
    assert site.get(f"/message/{identity(raw)}").status == 200
    assert site.get(f"/message/{identity(raw)}", **theirs).status == 404
    assert act(site, "undo", raw, **theirs).status == 404
    assert site.post("/api/explain", raw, **theirs).json["decided"] is None
    assert site.save_rules(RULE, **theirs).status == 403

    site.decide(raw, **theirs)  # the same message has reached them too
    assert act(site, "undo", raw, **theirs).status == 409
    assert act(site, "ham", raw, **theirs).status == 303
    assert site.profile.ledger.label(identity(raw)) is None
    moves = site.engine.database.read("SELECT 1 FROM moves WHERE identity = ?", (identity(raw),))
    assert len(moves) == 1
    assert act(site, "undo", raw, **theirs).status == 303


def test_corrections_move_mail_and_undo_takes_both_back(site):
    missed = delivered(site, site.me, mail("ham"), "inbox")
    lost, filed = (delivered(site, site.me, mail("spam"), "junk") for _ in range(2))
    for action, raw in (("spam", missed), ("ham", lost), ("undo", filed)):
        assert act(site, action, raw).status == 303
    for raw, role in ((missed, "junk"), (lost, "inbox"), (filed, "inbox")):
        site.settled(raw, role)
    assert [site.me.where(each) for each in (missed, lost, filed)] == [["Junk"], *[["INBOX"]] * 2]
    assert site.lessons(missed) + site.lessons(lost) == [("spam", "web"), ("ham", "web")]
    assert site.lessons(filed) == []
    for raw in (missed, lost):
        assert act(site, "undo", raw).status == 303
    for raw, role in ((missed, "inbox"), (lost, "junk")):
        site.settled(raw, role)
        assert site.profile.ledger.label(identity(raw)) is None


def check_search(site):
    for subject in ("ÉTÉ [50%] off?", "Été 500 offers", "winter_sale"):
        site.decide(letter(Subject=subject, From="shop@search.example"))
    for words, hits in {
        "search.EXAMPLE": 3,
        "%C3%A9t%C3%A9": 2,
        "%C3%A9t%C3%A9+%5B50%25%5D": 1,
        "%C3%A9*": 0,
        "search+_": 1,
        "search+%27+%5C+%00": 0,
        "search&label=spam": 0,
        "search&page=2": 0,
    }.items():
        page = site.get(f"/decisions?q={words}")
        assert (page.status, page.text.count('class="subject"')) == (200, hits), words


def test_search_ignores_case_and_has_no_wildcards(site):
    check_search(site)


def test_the_page_works_on_postgresql(tmp_path, postgres):
    with Site(tmp_path, database=postgres.emptied()) as site:
        check_search(site)
        site.decide(raw := mail("spam"))
        assert act(site, "ham", raw).status == 303
        for path in (*PAGES, "/metrics", f"/message/{identity(raw)}"):
            assert site.get(path).status == 200
        assert site.save_rules(RULE).status == act(site, "undo", raw).status == 303


def test_the_chart_and_the_metrics_count_what_happened(tmp_path):
    with Site(tmp_path) as site:
        caught, missed, lost = mail("spam"), mail("ham"), mail("spam")
        for raw, action in ((caught, "spam"), (missed, "spam"), (lost, "ham")):
            site.decide(raw)
            site.post(f"/api/{action}", raw)
        assert "<td>3</td><td>2</td><td>1</td><td>1</td>" in site.get("/").text
        families = text_string_to_metric_families(site.get("/metrics").text)
        found = {(s.name, s.labels.get("label")): s.value for f in families for s in f.samples}
        assert found["filterd_decisions_total", "spam"] == found["filterd_examples", "spam"] == 2
        assert found["filterd_decisions_total", "ham"] == found["filterd_examples", "ham"] == 1


def test_rules_are_saved_only_as_tried_and_then_hold_everywhere(tmp_path):
    raw = letter(Subject="Kumquat")
    with Site(tmp_path) as site:
        site.post("/api/ham", letter(Subject="Kumquat jam"))
        form = hidden(site.get("/rules").text) | {"rules": RULE.replace("\n", "\r\n"), "do": "save"}
        tried = site.post("/rules", form)
        assert "would harm 1 good message" in tried.text
        assert site.post("/api/score", raw).json["label"] == "ham"
        form |= hidden(tried.text)
        assert site.post("/rules", form).status == 303
        assert site.post("/api/score", raw).json["label"] == "spam"
        assert "changed elsewhere" in site.post("/rules", form).text
        assert site.command("score", input=raw).stdout.startswith("spam")
        site.process.send_signal(signal.SIGHUP)
        until(lambda: "reloaded the config" in site.log)
        assert site.post("/api/score", raw).json["label"] == "spam"
        assert site.save_rules("").status == 303
        assert site.post("/api/score", raw).json["label"] == "ham"


def test_with_several_profiles_nobody_saves_rules_by_default(tmp_path):
    spamd = {"listen": f"127.0.0.1:{free_port()}", "profiles": {"sales": "sales"}}
    with Site(tmp_path, spamd=spamd) as site:
        assert site.save_rules(RULE).status == 403


def test_the_command_hands_out_and_replaces_the_token(site):
    pair = site.command("web", "--pair", "--profile", site.them).stdout
    old = site.tokens.of(site.them)
    assert pair == f"filterd+{site.origin}/#{old}\n"
    new = site.command("web", "--new-token", "--profile", site.them).stdout.strip()
    for token, status in ((old, 401), (new, 200)):
        assert site.get("/metrics", profile=None, Authorization=f"Bearer {token}").status == status
    link = site.command("web", "--link", "--profile", site.them).stdout.strip()
    assert site.get(link.removeprefix("https://filter.example.org"), profile=None).status == 303
    assert new.partition(".")[2] not in site.log


@pytest.mark.parametrize("text", [b"", b"\xef\xbb\xbfcaution: high\r\n# end", b"web:  # soon\n"])
def test_the_command_offers_to_add_the_section(tmp_path, text):
    (config := tmp_path / "config.yaml").write_bytes(text)
    refused = filterd("web", "--config", config)
    assert (refused.returncode, config.read_bytes()) == (2, text)
    assert 'web: {listen: "127.0.0.1:8025"}' in refused.stderr
    assert "the daemon is not running" in filterd("web", "--yes", "--config", config).stderr
    assert config.read_text().count('web: {listen: "127.0.0.1:8025"}') == 1


def test_the_command_has_a_running_daemon_open_the_page(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", f"sh -c 'echo $0 >{tmp_path}/opened' %s")
    with Daemon(tmp_path, accounts=[MaildirUser(tmp_path).account]) as daemon:
        with closing(socket.create_server(("127.0.0.1", port := free_port()))):
            daemon.config.write_text(daemon.config.read_text() + f"web: {{listen: {port}}}\n")
            assert "cannot listen" in daemon.command("web").stderr
            assert not (tmp_path / "opened").exists()
        assert daemon.command("web").returncode == 0
        assert (tmp_path / "opened").read_text().startswith(f"http://127.0.0.1:{port}/sign-in?")


def test_it_listens_only_on_loopback(tmp_path):
    (config := tmp_path / "config.yaml").write_text("web: {listen: '0.0.0.0:8025'}")
    assert "web.listen: use a port on loopback" in filterd("status", "--config", config).stderr
