import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from letters import letter

from filterd import Filter
from filterd.mail import parse
from filterd.mail.authentication import read_report
from filterd.store.senders import Kind
from filterd.trust import earned_by, receiving_server, standing

FRIEND = "friend@example.co.uk"
PASS = 'mx.example.org; dkim=pass (2048-bit key) header.d=example.co.uk header.b="a/b+"'
FAIL = "mx.example.org; spf=fail smtp.mailfrom=example.co.uk; dmarc=fail header.from=example.co.uk"
NO_ID = "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=example.co.uk;compauth=pass reason=100"
STRANGER = {
    "From": "desk@example.net",
    "Authentication_Results": "mx.example.org; dkim=pass header.d=example.net",
}


def names(ids=("mx.example.org",), allow=(), block=(), **headers):
    known = {
        Kind.CORRESPONDENT: {FRIEND, "me@example.org", "alias@example.org"},
        Kind.OWN: {"me@example.org"},
        Kind.SENT_ID: {"1@example.org"},
        Kind.ALLOW: set(allow),
        Kind.BLOCK: set(block),
    }
    message = parse(letter(**{"From": FRIEND} | headers))
    return [each.name for each in standing(message, known, ids)]


@pytest.mark.parametrize(
    "report",
    [
        PASS,
        "MX.example.org 1; DKIM = Pass header.i=@Mail.Example.co.uk",
        "mx.example.org;\n spf=pass (a (nested; one)) smtp.mailfrom=a@bounce.example.co.uk",
        'mx.example.org; spf=pass smtp.mailfrom="a+b=c@example.co.uk"; dkim=fail',
        "mx.example.org; dkim=fail header.d=a.test; dmarc=pass header.from=example.co.uk",
        ["scanner.example.org; none", PASS],
    ],
)
def test_an_aligned_pass_protects_a_correspondent(report):
    assert names(Authentication_Results=report) == ["correspondent"]


@pytest.mark.parametrize(
    "report",
    [
        [],
        PASS.replace("mx.example.org", "mx.example.org.evil.test"),
        ["mx.example.org; none", PASS],
        NO_ID,
        PASS.replace("d=example.co.uk", "d=evil.co.uk"),
        PASS.replace("d=example.co.uk", "d=co.uk"),
        PASS.replace("d=example.co.uk", "d=example.co.uk.evil.test"),
        PASS.replace("d=example.co.uk", "d=xn--example-.co.uk"),
        PASS.replace("=pass", "=passed"),
        "mx.example.org; dkim=pass header.d=evil.test; dkim=none header.d=example.co.uk",
        "mx.example.org; spf=pass smtp.helo=example.co.uk smtp.mailfrom=a@evil.test",
        'mx.example.org; spf=pass smtp.mailfrom="a@example.co.uk "@evil.test',
        'mx.example.org; spf=none smtp.mailfrom="; dkim=pass header.d=example.co.uk "@evil.test',
        "mx.example.org; spf=none (a; dkim=pass header.d=example.co.uk )",
        "mx.example.org; spf=none (a\\); dkim=pass header.d=example.co.uk )",
        "mx.example.org; spf=none (a); dkim=pass header.d=example.co.uk @evil.test)",
        "mx.example.org; spf=none smtp.helo= =?utf-8?q?=3B_dkim=3Dpass_header.d=3Dexample.co.uk?=",
        "mx.example.org; arc=pass (i=1 dkim=pass header.d=example.co.uk)",
    ],
)
def test_any_other_pass_leaves_only_a_weight(report):
    assert names(Authentication_Results=report) == ["correspondent-unproven"]


def test_no_configured_id_and_two_authors_prove_nothing():
    assert names((), Authentication_Results=PASS) == ["correspondent-unproven"]
    two = [FRIEND, "other@example.co.uk"]
    assert names(From=two, Authentication_Results=PASS) == ["correspondent-unproven"]


def test_other_spellings_of_the_server():
    assert names(["*.example.org"], Authentication_Results=PASS) == ["correspondent"]
    assert names(["microsoft"], Authentication_Results=NO_ID) == ["correspondent"]
    for forged in (["mx.example.org; none", NO_ID], PASS.replace("mx.example.org", "microsoft")):
        assert names(["microsoft"], Authentication_Results=forged) == ["correspondent-unproven"]


def test_a_failure_earns_nothing_whoever_reports_it():
    assert names(Authentication_Results=[FAIL, PASS]) == []
    assert names((), Authentication_Results=FAIL) == []


def test_own_address_earns_nothing():
    proof = "mx.example.org; dkim=pass header.d=example.org"
    assert (
        names(From="me@example.org", Authentication_Results=proof, References="<1@example.org>")
        == []
    )
    assert names(From="alias@example.org", To="alias@example.org") == []
    assert names(From="me@example.org", allow=["example.org"]) == ["allowed-unproven"]


def test_replies():
    assert names(**STRANGER, In_Reply_To="<1@example.org>") == ["reply"]
    assert names(**STRANGER, References="<0@a.test> <1@example.org> <2@a.test>") == ["reply"]
    assert names(**STRANGER, In_Reply_To="<11@example.org>") == []
    assert names(From="desk@example.net", In_Reply_To="<1@example.org>") == ["reply-unproven"]


def test_a_list_vouches_for_nobody():
    post = f"<mailto:{FRIEND}>"
    assert names(Authentication_Results=PASS, List_Post=post) == ["correspondent-unproven"]
    assert names(**STRANGER, In_Reply_To="<1@example.org>", List_Post=post) == ["reply-unproven"]


@pytest.mark.parametrize(
    ("allow", "block", "expected"),
    [
        (["a@news.example.net"], ["example.net"], ["allowed"]),
        (["example.net"], ["a@news.example.net"], ["blocked"]),
        (["example.net"], ["news.example.net"], ["blocked"]),
        (["news.example.net"], ["example.net"], ["allowed"]),
        (["ample.net"], ["ws.example.net"], []),
    ],
)
def test_the_more_specific_entry_wins(allow, block, expected):
    assert names(From="a@news.example.net", allow=allow, block=block) == expected


def test_allow_yields_to_a_failure_and_block_beats_a_correspondent():
    assert names(allow=[FRIEND], Authentication_Results=FAIL) == ["allowed-unproven"]
    assert names(block=[FRIEND], Authentication_Results=PASS) == ["blocked"]


def earned(envelope=(), **headers):
    headers = {"From": "me@example.org", "To": FRIEND, "Message_ID": "<1@example.org>"} | headers
    return set(earned_by(parse(letter(**headers)), envelope))


def test_sending_earns_trust():
    assert earned(["Hidden@example.net"], Auto_Submitted="no") == {
        (Kind.OWN, "me@example.org"),
        (Kind.SENT_ID, "1@example.org"),
        (Kind.CORRESPONDENT, FRIEND),
        (Kind.CORRESPONDENT, "hidden@example.net"),
    }


@pytest.mark.parametrize(
    "headers",
    [
        {"Auto_Submitted": "auto-replied (vacation)"},
        {"Auto_Submitted": "notify"},
        {"Precedence": "bulk"},
        {"X_Autoreply": "yes"},
        {"Content_Type": "multipart/report; report-type=disposition-notification"},
        {"From": "MAILER-DAEMON@example.org"},
        {"Return_Path": "<>"},
        {"Subject": "Declined: Claim your prize"},
        {"Subject": "unsubscribe"},
    ],
)
def test_automatic_mail_earns_nothing(headers):
    assert earned([FRIEND], **headers) == set()


@pytest.mark.parametrize("to", ["talk@lists.example.net", "tool-users@example.net"])
def test_the_id_of_a_post_to_a_list_is_public(to):
    assert Kind.SENT_ID not in dict(earned(Cc=to))


def test_redirecting_does_not_make_the_author_the_user():
    redirected = earned(From="a@example.net", Resent_From="me@example.org", Resent_To="b@a.test")
    assert redirected == {(Kind.CORRESPONDENT, "b@a.test")}


def test_protection_end_to_end(tmp_path):
    raw = letter(From=FRIEND, Authentication_Results=PASS, attach=("a.pdf.exe", b"x"))
    with Filter.open(tmp_path) as spam_filter:
        assert spam_filter.score(raw, authserv_ids=["mx.example.org"]).label == "spam"
        spam_filter.sent(letter(From="me@example.org", To=FRIEND))
        assert spam_filter.score(raw, authserv_ids=["mx.example.org"]).label == "ham"
        assert spam_filter.score(raw).label != "ham"


def inbox(count, report, hop="mx.example.org", **headers):
    return [
        parse(
            letter(
                **{"From": f"a@sender{n}.test", "Received": f"from a.test by {hop}"} | headers,
                Authentication_Results=report(n) if callable(report) else report,
            )
        )
        for n in range(count)
    ]


def test_finds_the_receiving_server():
    forged = PASS.replace("mx.example.org", "evil.test")
    assert receiving_server(inbox(19, [PASS, forged]) + inbox(1, [])) == "mx.example.org"
    assert receiving_server(inbox(20, lambda n: f"mx{n % 2}{PASS[2:]}")) == "*.example.org"
    assert receiving_server(inbox(20, NO_ID, "a.mail.protection.outlook.com")) == "microsoft"


def test_names_no_server_when_in_doubt():
    assert receiving_server([]) is None
    assert receiving_server(inbox(5, PASS)) is None
    assert receiving_server(inbox(15, PASS) + inbox(5, [])) is None
    assert receiving_server(inbox(20, PASS, From=FRIEND)) is None
    assert receiving_server(inbox(20, PASS, List_Post="<mailto:a@example.org>")) is None
    assert receiving_server(inbox(20, PASS, hop="mail.other.test")) is None


NOISE = st.lists(
    st.sampled_from([*'();"\\= @', "; dkim=pass header.d=example.co.uk ", "spf=pass", "\0", "é"])
).map("".join)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(NOISE)
def test_nothing_in_a_comment_or_quotes_is_a_result(noise):
    assert read_report(f"mx.example.org; {noise}").server == "mx.example.org"
    escaped = "".join(f"\\{c}" if c in '()"\\' else c for c in noise)
    report = read_report(
        f'mx.example.org; spf=pass ({escaped}) smtp.mailfrom="{escaped}"@evil.test'
    )
    assert report.proves("evil.test")
    assert not report.proves("example.co.uk")
