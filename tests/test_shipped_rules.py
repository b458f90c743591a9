"""Each shipped rule has hits and near misses, and whole messages get the right verdict."""

import base64
import io
import zipfile

import pytest
from letters import letter

from filterd import Filter
from filterd.mail import Message, parse
from filterd.rules import RuleBook

RULES = RuleBook().current
BULK = {"List_Unsubscribe": "<https://example.com/leave>"}
LIST = {"List_Post": "<mailto:talk@example.net>"}
STORY = " ".join(f"chapter{'abcdefghij'[n % 10] * (n // 10 + 1)}" for n in range(60))
PADDING = "&zwnj;&nbsp;&#847; " * 150
FULL = "Your mailbox is almost full."


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return buffer.getvalue()


def file(name, content=b"x"):
    return letter(attach=(name, content))


def link(target, shown="Open", **headers):
    return letter(html=f'<a href="{target}">{shown}</a>', **headers)


def sent_by(author, body="Hello.", **headers):
    return letter(body, From=author, **headers)


def reported(results, **headers):
    return letter(Authentication_Results=f"mx.example.org; {results}", **headers)


CASES = {
    "disguised-executable": (
        [file("bill.pdf  .exe"), file("bill\u202efdp.scr"), file("bill.pdf", b"MZ\x90\0\3")],
        [file("setup.exe", b"MZ\x90\0\3"), file("example.com.pdf"), file("notes.txt", b"MZ is")],
    ),
    "executable-attachment": (
        [file("setup.exe"), file("bill.zip", zipped("bill.js"))],
        [file("bill.pdf.exe"), file("site.zip", zipped("site/app.js")), file("patch.js")],
    ),
    "active-attachment": (
        [file("a.htm", b"<script>document.write(atob('eA=='))"), file("a.svg", b"location.href=u")],
        [
            file("report.html", b"<table></table><script>sort()</script>"),
            file("bill.html", b"<script>document.write(new Date().getFullYear())</script>"),
            file("a.svg", b"<svg/>"),
        ],
    ),
    "page-posing-as-document": (
        [file("Statement.pdf.html"), file("Voicemail_0231.svg")],
        [file("invoice.pdf"), file("coverage.html")],
    ),
    "forged-sender": (
        [
            reported("spf=pass smtp.mailfrom=a.test; dmarc=fail"),
            reported("dmarc=fail\n ; dkim=none"),
        ],
        [
            reported("dkim=fail; dmarc=fail", **LIST),
            reported("dmarc=fail", X_Forwarded_For="a@example.net me@example.org"),
            reported("spf=pass smtp.mailfrom=SRS0=a1=b2=example.com=a@example.net; dmarc=fail"),
            reported("dmarc=fail", Return_Path="<me+SRS=a1=b2=example.com=a@example.net>"),
            reported("dmarc=pass (was dmarc=fail)"),
        ],
    ),
    "unauthorised-server": (
        [reported("spf=softfail; dkim=none")],
        [
            reported("spf=fail; dkim=pass header.d=example.com"),
            reported("spf=fail; dkim=temperror"),
        ],
    ),
    "unauthenticated": (
        [reported("spf=none; dkim=none"), reported("spf=pass; compauth=fail reason=001")],
        [letter(), reported("auth=pass"), reported("dkim=none"), reported("spf=pass; dmarc=none")],
    ),
    "borrowed-brand": (
        [
            sent_by("Microsoft account team <no-reply@example.net>"),
            sent_by("PаyPаl Support #48213 <a@example.net>"),
            sent_by("Trust Wallet <a@example.net>"),
            sent_by('"Amazon.co.jp" <a@example.net>'),
            sent_by("Apple iCloud <a@icloud.com>"),
            sent_by("UPS <a@startups.example>"),
            sent_by("PayPal <noreply@icloud.com>"),
            sent_by("DHL Express <a@dhl-redelivery-example.com>"),
            sent_by("DHL <a@dhl-news.test>"),
            sent_by("Sparkasse <a@spk-example.com>"),
            sent_by("Sparkasse <a@sparkasse-example.ru>"),
            sent_by("Sparkasse <a@ksk-example-sicherheit.de>"),
            sent_by("Volksbank <a@vr-example.web.app>"),
            sent_by("PayPal <noreply@paypal.firebaseapp.com>"),
            sent_by("Microsoft <a@office.test>"),
            sent_by("Coinbase Support <support@zendesk.test>"),
            sent_by('"service@paypal.com" <a@example.net>'),
        ],
        [
            sent_by("Amazon.com <order@amazon.co.uk>"),
            sent_by("Instagram <security@mail.facebookmail.com>"),
            sent_by("Apple Tree Nursery <a@example.net>"),
            sent_by("Chase <a@example.net>"),
            sent_by("'PayPal' via Accounts <accounts@example.net>"),
            sent_by("PayPal <service_at_paypal_com_x1@relay.example.net>"),
            sent_by("Coinbase Support <support@coinbase.zendesk.com>"),
            sent_by("cPanel <cpanel@example.org>"),
            sent_by("DHL <a@dhl-example.co.uk>"),
            sent_by("Sparkasse <a@mail.ksk-example.de>"),
            sent_by("Sparkasse <a@sparkasse.it>"),
            sent_by("Volksbank <a@vb-example.at>"),
            sent_by("Amazon <a@amazon.jobs>"),
            sent_by("iCloud <noreply@icloud.com>"),
            sent_by("The UPS Store <store1@theupsstore.com>"),
            sent_by("HMRC <noreply@tax.service.gov.uk>"),
        ],
    ),
    "brand-from-free-mailbox": (
        [sent_by("Geek Squad <a@gmail.com>"), sent_by("DHL <a@a.test>", Reply_To="a@yahoo.co.uk")],
        [sent_by("Garden Club <a@gmail.com>"), sent_by("Gmail Team <a@google.com>")],
    ),
    "poses-as-your-domain": (
        [
            sent_by('"example.org Mail Desk" <a@other.test>'),
            sent_by('"director@example.org" <a@other.test>', Reply_To="a@gmail.com"),
        ],
        [
            sent_by('"example.org contact form" <www@host.test>', Reply_To="visitor@gmail.com"),
            sent_by('"colega@example.org (vía Documentos)" <docs@other.test>'),
            sent_by('"example.org Desk" <a@it.example.org>'),
            sent_by("example.org via Wiki <a@a.test>"),
        ],
    ),
    "name-claims-other-domain": (
        [sent_by('"director@example.com" <a@other.test>')],
        [
            sent_by('"Example.com" <a@examplemail.test>'),
            sent_by('"author@example.com" <talk@example.net>', **LIST),
            sent_by('"Node.js and ASP.NET Weekly" <a@other.test>'),
            sent_by('"a@example.com (via Shared Docs)" <docs@other.test>'),
        ],
    ),
    "lookalike-sender": (
        [
            sent_by("a@paypa1.com"),
            sent_by("a@rnicrosoft.com"),
            sent_by("a@xn--pypal-4ve.com"),
            sent_by("a@examp1e.org"),
            sent_by("a@netflix-account.test"),
        ],
        [
            sent_by("a@paypal.com.au"),
            sent_by("a@account-security.microsoft.com"),
            sent_by("a@xn--mnchen-3ya.de"),
            sent_by("a@пример.рф"),
        ],
    ),
    "replies-diverted": (
        [letter(Reply_To="agent@gmail.com")],
        [letter(Reply_To="help@example.net"), letter(Reply_To="author@gmail.com", **LIST)],
    ),
    "link-borrows-brand": (
        [
            link("http://other.test/x", "https://www.paypal.com/signin"),
            link("http://other.test/x", "www.paypal.com", Subject="Your PayPal bill"),
            link("https://paypal.web.app/", "https://www.paypal.com/signin"),
        ],
        [
            link("https://shop.example.com/_t/c/1", "www.fedex.com/track", Subject="Shipped"),
            link("https://u1.ct.sendgrid.net/ls/click?u=x", "www.paypal.com"),
            link("https://other.test/r?u=https%3A%2F%2Fpaypal.com", "paypal.com"),
            link("https://other.test/x", "www.paypal.com", From="news@paypal.com"),
            link("https://other.test/x", "Pay with PayPal"),
        ],
    ),
    "link-shows-other-address": (
        [link("http://other.test/x", "https://www.bank.test/login")],
        [
            link("https://click.mailer.test/x", "https://blog.example.net/post"),
            link("https://other.test/x", "www.example.com"),
            link("https://example.com/out/7", "www.example.net"),
            link("https://other.test/x", "README.md"),
        ],
    ),
    "lookalike-link": (
        [link("https://paypal.com.other.test/"), link("https://amaz0n.com/")],
        [
            link("https://www.amazon.com.br/"),
            link("https://netflix.example.net/review"),
            letter("https://www.apple.com.cn欢迎阅读"),
        ],
    ),
    "link-hides-host": (
        [link("https://bank.example.com@other.test/")],
        [link("https://example.net/@author.name"), link("https://guest@example.net/")],
    ),
    "link-to-bare-number": (
        [link("http://203.0.113.9/a"), link("http://3405803785/")],
        [link("http://192.168.1.1/"), link("http://163.example.net/")],
    ),
    "link-prefills-login": (
        [
            link("https://other.test/#me@example.org"),
            link(f"https://other.test/#{base64.b64encode(b'me@example.org').decode()}"),
        ],
        [link("https://other.test/leave?email=me@example.org"), link("https://other.test/#top")],
    ),
    "link-to-anonymous-page": (
        [link("https://pub-1.r2.dev/a.html"), link("https://bafy.ipfs.other.test/")],
        [link("https://demo.pages.dev/", **BULK), link("https://myweb.app/")],
    ),
    "password-form": (
        [letter(html="<form><input type=password></form>")],
        [letter(html="<form>Forgot your password? <input type=email></form>")],
    ),
    "hidden-text": (
        [letter(html=f'Buy<div style="font-size:0">{STORY}</div>')],
        [
            letter(html=f'<div style="display:none">Your week in brief{PADDING}</div>News'),
            letter(html=f'<div>{STORY}</div><div style="display:none">{STORY}</div>'),
        ],
    ),
    "invisible-letters": (
        [letter(Subject="Pa\u200bss\u200bword"), letter("\u200c".join("verify your account"))],
        [
            letter(html=f"Preview{PADDING}example&zwnj;.com Ver&shy;si&shy;che&shy;rung"),
            letter(Subject="می\u200cخواهم 👩\u200d👩\u200d👧"),
        ],
    ),
    "lookalike-letters": (
        [letter(Subject="Your pаsswоrd"), letter("Plеase vеrify it")],
        [letter("Пишем на Pythonе, 5 μs", Subject="Новый iPhone и TNFα"), letter(Subject="Привiт")],
    ),
    "spaced-letters": (
        [letter(Subject="Cheap w.a.t.c.h.e.s"), letter("Your p a s s w o r d")],
        [letter(Subject="S U M M E R sale in the U.S.A., R.S.V.P.")],
    ),
    "mailbox-scare": (
        [
            letter(FULL),
            letter("Your password expires today. Keep current password"),
            letter("Your password is set to expire. Click to keep the same password."),
        ],
        [
            letter("Enter your current password. If this was not you, it stays the same."),
            letter("This link will expire. Ignore it to keep your current password."),
            letter("Never use the same password twice."),
        ],
    ),
    "account-threat": (
        [
            letter("Your account will be permanently suspended."),
            letter(Subject="Konto wurde gesperrt"),
        ],
        [letter("Your account is ready."), letter(f"{FULL} Your account will be locked.")],
    ),
    "scare-with-masked-link": (
        [letter(f"{FULL} https://bit.ly/x")],
        [letter(f"{FULL} https://mail.example.org/"), letter("Photos: https://bit.ly/x")],
    ),
    "impostor-asks-for-action": (
        [sent_by("Netflix <a@other.test>", "Please update your payment details")],
        [sent_by("Netflix <a@mailer.netflix.com>", "Please update your payment details")],
    ),
    "wallet-phrase": (
        [letter("Verify your 24-word recovery phrase")],
        [letter("Never enter your recovery phrase on a website")],
    ),
    "sextortion": (
        [letter("I have recorded you. Send 900 in Bitcoin.")],
        [letter("I have recorded your talk on Bitcoin.")],
    ),
    "unclaimed-fortune": (
        [letter("I ask you to stand as the next of kin.")],
        [letter("Next of kin: please name one."), letter("States hold unclaimed funds.", **BULK)],
    ),
    "millions-on-offer": (
        [letter("The sum of US$10.5 million"), letter("ten million United States dollars")],
        [letter("They raised $10.5 million."), letter("The sum of $45.00 left your bank account.")],
    ),
    "stranger-confides": (
        [letter("Dear beloved, I am Barrister Example.")],
        [letter("Dear friends, I am missing you."), letter("Dear friend, please give.", **BULK)],
    ),
    "secret-deal": (
        [letter("You keep 40% of the total sum."), letter("This is 100% risk free.")],
        [letter("Try it risk-free, with 40% off for your first order.")],
    ),
    "dying-benefactor": (
        [letter("My late husband left 5 million.")],
        [letter("My late husband loved this garden.")],
    ),
    "invokes-officials": (
        [letter("The United Nations has approved your compensation.")],
        [letter("The United Nations met today.")],
    ),
    "asks-personal-details": (
        [letter("Send me your full name"), letter("Full name: ... Occupation: ...")],
        [letter("Check that your full name is on the ticket.")],
    ),
}


def hits(raw):
    message = parse(raw)
    assert RULES.match(Message.unpack(message.pack())) == RULES.match(message)
    return [rule.name for rule in RULES.match(message)]


@pytest.mark.parametrize("rule", RULES.rules, ids=lambda rule: rule.name)
def test_hits_and_near_misses(rule):
    spam, honest = CASES[rule.name]
    assert [rule.name in hits(raw) for raw in spam] == [True] * len(spam)
    assert [rule.name in hits(raw) for raw in honest] == [False] * len(honest)
    assert rule.description and rule.decides is None
    assert rule.weight < 5 or rule.name == "disguised-executable"


WANTED = {
    "newsletter": letter(
        html=f"""<style>.narrow{{display:none}} @media (max-width:480px){{.narrow{{display:block}}}}
        </style><div style="display:none;max-height:0;overflow:hidden">In brief{PADDING}</div>
        <td style="font-size:0px"><div style="font-size:16px">{STORY} The World Bank pays the sum
        of $40 million. A star's account was suspended. Win a prize! <a
        href="https://example.us1.list-manage.com/track/click?u=1">www.netflix.com</a></div></td>
        <div class="narrow">{STORY}</div><img src="https://example.net/o.gif" width=1>""",
        From='"Example.com Weekly" <weekly@mail.example.com>',
        Reply_To="editor@gmail.com",
        **BULK,
    ),
    "password reset": link(
        "https://url7.example.com/ls/click?upn=x",
        "https://app.example.com/reset?token=1",
        Subject="Reset your password: your account has been locked",
    ),
    "receipt of a shop without DKIM": reported(
        "spf=none; dmarc=none", Subject="Your payment of $1,250.00", attach=("invoice.pdf", b"%PDF")
    ),
    "post to a list that breaks DKIM": reported(
        "dkim=fail header.d=gmail.com; spf=pass; dmarc=fail", From="author@gmail.com", **LIST
    ),
}
ALARMING = {
    "a regional savings bank": letter(
        "Ihr Zugang wurde gesperrt", From="Sparkasse <noreply@spk-example.de>"
    ),
    "a small app's sign-in mail": link(
        "https://example-12.firebaseapp.com/__/auth/action",
        "Your account has been temporarily locked",
        From="noreply@example-12.firebaseapp.com",
    ),
}
PHISHING = {
    "parcel": reported(
        "spf=none", From="DHL Express <a@other.test>", Subject="Pay the customs fee today"
    ),
    "webmail": link(
        "https://other.test/#me@example.org", FULL, From='"example.org Admin" <a@other.test>'
    ),
    "spoofed bank": link(
        "https://other.test/",
        "https://www.paypal.com/signin",
        From="service@paypal.com",
        Authentication_Results="mx.example.org; spf=fail; dmarc=fail",
    ),
    "remittance": file("Remittance.html", b"<input type=password>"),
}


@pytest.mark.parametrize("name", [*WANTED, *PHISHING])
def test_untrained_verdicts(name, tmp_path):
    with Filter.open(tmp_path) as spam_filter:
        verdict = spam_filter.score((WANTED | PHISHING)[name])
    assert verdict.label == ("ham" if name in WANTED else "spam"), verdict.reasons


@pytest.mark.parametrize("name", ALARMING)
def test_honest_warnings_stay_in_the_inbox(name, tmp_path):
    with Filter.open(tmp_path) as spam_filter:
        verdict = spam_filter.score(ALARMING[name])
    assert verdict.label != "spam", verdict.reasons
