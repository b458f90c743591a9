"""The yes-or-no facts about a message that a rule can ask for with `trait:`.

They are worked out once, while the whole message is at hand, and kept with its excerpt.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from fast_mail_parser import PyAttachment

from filterd.mail.addresses import addresses, domain_of
from filterd.mail.authentication import HEADER, topmost_report
from filterd.mail.brands import imitates_brand, is_brand, name_is_borrowed, same_company
from filterd.mail.domains import is_free_mailbox, organisation, readable, same_owner, skeleton
from filterd.mail.message import Message

TRAITS = {
    "html": "It has an HTML part",
    "html-only": "It has an HTML part and no plain one",
    "hidden-text": "Its HTML hides more than a preview line of text that is not shown elsewhere",
    "form": "Its HTML has a form",
    "password-field": "Its HTML asks for a password",
    "script": "Its HTML has a script",
    "frame": "Its HTML embeds another page or an object",
    "image-only": "Its HTML has pictures and next to no text",
    "invisible-letters": "Invisible characters break up its words",
    "dmarc-fail": "The topmost Authentication-Results reports a DMARC failure",
    "spf-fail": "It reports an SPF failure instead, and no pass of any kind",
    "unauthenticated": "It reports neither, but nothing passed, or Microsoft's own check failed",
    "forwarded": "One of those three holds, but a forwarder had replaced the envelope sender (SRS)",
    "name-claims-brand": "The display name is a well-known brand, and the address is not theirs",
    "name-claims-recipient": "The display name holds the recipient's domain, sent from another",
    "name-claims-domain": "The display name holds some other address or domain than the sender's",
    "lookalike-sender": "The sender's domain imitates a well-known brand's or the recipient's",
    "free-mailbox": "It comes from a provider that gives anyone an address",
    "reply-to-free-mailbox": "Replies go to such an address, which is not the sender's",
    "lookalike-link": "A link's host imitates a well-known brand's",
    "link-claims-brand": "A link falsely shows a brand's login page, or a brand in From or Subject",
    "link-claims-domain": "A link shows some other address and leads elsewhere",
    "link-hides-host": "A link puts a domain before an @, where it only looks like the host",
    "link-names-recipient": "A link hands the recipient's address to a script on a foreign page",
    "active-attachment": "An attached web page or SVG picture runs a script or asks for a password",
    "archived-program": "A ZIP attachment starts with a program or a script",
    "renamed-program": "An attachment is a Windows program under another kind of name",
    "damaged": "Part of it is malformed or past a limit, and could not be read as intended",
}
FORGED = frozenset(("dmarc-fail", "spf-fail"))

_FIRST_DOMAIN = re.compile(r"@([\w.-]{1,253})")
_NAMED_DOMAIN = re.compile(
    r"(?:@|\bwww\.)([a-z0-9-]++(?:\.[a-z0-9-]++)++)"
    r"|(?<![\w.-])((?:[a-z0-9-]++\.)+(?:com|org|gov|edu|(?<!asp\.)(?<!vb\.)net|co)(?:\.[a-z]{2})?)"
    r"(?![\w@.-])"
)
# Lists, shared documents and alias services say whom they write for.
_ON_BEHALF = re.compile(r"\b(?:v[ií]a|on behalf of|through|über|par|tramite|через)\b|経由|通过")
_REWRITTEN = re.compile(r"\bsrs[01]?[=+-]", re.I)
_RELAYS = re.compile(r"_at_|=|^postmaster@|^microsoftexchange")
_PROVIDERS_OWN = ("noreply@", "no-reply@", "no_reply@", "member_services@")  # given to no customer
_SHOWN_HOST = re.compile(
    r"(?:https?://|(?=www\.)|(?=[^/]*\.(?:com|org|gov|edu)(?:/|$)))"
    r"([\w-]++(?:\.[\w-]++)++)(?:[/?#:]\S*+)?"
)
_LOGIN_PAGE = re.compile(r"sign-?in|log-?[io]n|account|verif|secur|password|billing", re.I)
_TARGET = re.compile(r"https?://(?:([^/?#\\]*)@)?([\w.-]++)")
# Mail services count clicks on hosts of their own, and security gateways wrap every link.
_REDIRECTOR = re.compile(
    r"(?:^|[.-])(?:cl(?:ic)?ks?|links?|lnk|track(?:ing|er)?|trk|e?mail(?:ing|er)?|news(?:letter)?"
    r"|redirect|url\w*|ablink|e[lm]?|[clrt]|ct|go|info|safelinks|linkprotect|protect2?)\d*[.-].*\."
    r"|(?:^|\.)(?:list-manage|sendgrid|mandrillapp|mailgun|pstmrk|awstrack|rs6|hubspotlinks\w*"
    r"|createsend\d*|cmail\d+|klclick\d*|klaviyo|mjt|sendib[mt]\d*|sparkpostmail\d*|exacttarget"
    r"|exct|substack|beehiiv|convertkit-mail\d*|kit-mail\d*|mlsend\d*|mailchi|aweber|getresponse"
    r"|customeriomail|intercom-\w+|govdelivery|lnks|urldefense|mimecast\w*|eloqua|en25|acemln\w)"
    r"\.\w+$"
)
_PAGE_NAME = re.compile(r"\.(?:[sx]?html?|svg)$")
_ACTIVE = re.compile(
    rb"""type\s*+=\s*+["']?password|http-equiv\s*+=\s*+["']?refresh|atob\s*+\(|unescape\s*+\("""
    rb"|document\.write\s*+\((?!new date)"  # the year in a footer
    rb"|location(?:\.href)?\s*+=[^=]|location\.(?:replace|assign)\s*+\("
)
_PROGRAM_NAME = re.compile(rb"\.(?:exe|scr|pif|com|bat|cmd|jse?|vb[se]|wsf|hta|lnk|iso|img)\Z")
_DOCUMENT_NAME = re.compile(r"\.(?:pdf|docx?|xlsx?|rtf|txt|jpe?g|png|gif|zip|rar|wav|mp[34])$")
_ZERO_WIDTH = "\u034f\u200b\u200c\u200d\u2060\u2061\u2062\u2063\u2064\ufeff"
_SPLIT_WORD = re.compile(rf"[a-zA-Z][{_ZERO_WIDTH}]++(?=[a-zA-Z]{{1,3}}[{_ZERO_WIDTH}]++[a-zA-Z])")


def sender_traits(message: Message) -> tuple[str, ...]:
    headers, sender = message.headers, message.sender
    found: tuple[str, ...] = ()
    if HEADER in headers and (report := topmost_report(headers)) and (bad := report.failure()):
        envelope = f"{message.header('return-path')} {report.results}"
        found += (bad, "forwarded") if _REWRITTEN.search(envelope) else (bad,)
    if not sender:
        return found
    # A list answers to its own address, or to the author whose name it has replaced.
    replies = "" if "list-post" in headers else headers.get("reply-to", "").lower()
    if replies and sender not in replies and _has_free_mailbox(replies[:1000]):
        found += ("reply-to-free-mailbox",)
    to = _FIRST_DOMAIN.search(headers.get("to", ""))
    return found + _claims(message.sender_name[:200], sender, to[1] if to else "")


def link_traits(message: Message, anchors: list[tuple[str, str]], forged: bool) -> Iterator[str]:
    sender = domain_of(message.sender)
    for target, shown in anchors:
        if not ("." in shown or "@" in target or "#" in target):
            continue
        if not (link := _TARGET.match(lowered := target.lower())):
            continue
        host = link[2]
        if link[1] and "." in link[1]:
            yield "link-hides-host"
        if "#" in target and _names_recipient(target, message) and not same_owner(host, sender):
            yield "link-names-recipient"
        claim = _SHOWN_HOST.fullmatch(shown.lower())
        if not claim or _leads_to(lowered, host, claim[1].removeprefix("www.")):
            continue
        if same_company(claim[1], sender):
            # Senders wrap their own links in any tracker, so it only counts if they are not proven.
            if forged:
                yield "link-claims-brand" if is_brand(claim[1]) else "link-claims-domain"
        elif is_brand(claim[1]) and _speaks_as(claim[1], shown, message):
            yield "link-claims-brand"
        elif not same_owner(host, sender):
            yield "link-claims-domain"


def attachment_traits(part: PyAttachment, name: str) -> Iterator[str]:
    if part.mimetype in ("text/html", "image/svg+xml") or _PAGE_NAME.search(name):
        if _ACTIVE.search(part.content[:200_000].lower()):
            yield "active-attachment"
        return
    start = part.content[:1000]
    if start.startswith(b"PK\3\4") and name.endswith(".zip"):
        first = start[30 : 30 + int.from_bytes(start[26:28], "little")].lower()
        if b"/" not in first and _PROGRAM_NAME.search(first):
            yield "archived-program"
    elif start.startswith((b"MZ\x90\0", b"MZP\0")) and _DOCUMENT_NAME.search(name):
        yield "renamed-program"


def has_split_words(text: str, allowed: int) -> bool:
    """Padding after a preview line stands between spaces, so it does not count."""
    if text.isascii() or not any(map(text.__contains__, _ZERO_WIDTH)):
        return False
    return len(_SPLIT_WORD.findall(text, 0, 50_000)) > allowed


@lru_cache(1024)
def _has_free_mailbox(header: str) -> bool:
    return any(is_free_mailbox(domain_of(each)) for each in addresses(header))


@lru_cache(4096)
def _claims(name: str, sender: str, recipient_domain: str) -> tuple[str, ...]:
    """At most one trait for the name, so that one lie is not counted twice."""
    name, recipient_domain = name.lower(), recipient_domain.lower()
    if sender.startswith(_PROVIDERS_OWN) and is_free_mailbox(domain_of(sender)):
        sender = sender.replace("@", "@staff.")  # the company's, as its subdomains are
    domain = domain_of(sender)
    found = ["free-mailbox"] if is_free_mailbox(domain) else []
    own = "" if is_free_mailbox(recipient_domain) else recipient_domain
    if _imitates(domain, own):
        found.append("lookalike-sender")
    if (claim := name and _name_claim(name, sender, own)) and not (
        _ON_BEHALF.search(name) or _RELAYS.search(sender)
    ):
        found.append(claim)
    return tuple(found)


@lru_cache(4096)
def _imitates(domain: str, own: str) -> bool:
    if imitates_brand(domain):
        return True
    spelt = readable(domain)
    return bool(own) and skeleton(spelt) == skeleton(own) and spelt != readable(own)


def _name_claim(name: str, sender: str, own: str) -> str | None:
    domain = domain_of(sender)
    named = list(map("".join, _NAMED_DOMAIN.findall(name))) if "." in name else []
    named = named and [each for each in named if not _is_spelt_out(each, sender)]
    if name_is_borrowed(name, domain) or ("@" in name and any(map(is_brand, named))):
        # A server's own tools write as cPanel or SharePoint.
        return None if same_owner(domain, own) else "name-claims-brand"
    if "." in own and own in name and not _is_spelt_out(own, sender):
        return "name-claims-recipient"
    return "name-claims-domain" if named else None


def _is_spelt_out(named: str, sender: str) -> bool:
    """As example.com is in news@example.de, in example@mailer.test and in a@examplemail.net."""
    if named in sender or same_company(named, domain_of(sender)):
        return True
    label = organisation(named).partition(".")[0]
    return len(label) > 3 and label in sender and not is_brand(named)


def _leads_to(target: str, host: str, claimed: str) -> bool:
    """Directly, or by a redirect that names it or that belongs to a mail service."""
    if host.removeprefix("www.") == claimed or same_owner(host, claimed):
        return True
    forwards = claimed in target.partition(host)[2].partition("?")[2]
    return forwards or bool(_REDIRECTOR.search(host[:253])) or same_company(claimed, host)


def _speaks_as(brand_host: str, shown: str, message: Message) -> bool:
    """A shop's receipt shows the carrier's address over its own tracker, and claims nothing."""
    if "list-unsubscribe" in message.headers:
        return False
    if _LOGIN_PAGE.search(shown):
        return True
    heading = f"{message.sender_name[:200]} {message.sender} {message.subject[:200]}"
    brand = organisation(brand_host).partition(".")[0]
    return skeleton(brand) in skeleton(heading).replace(" ", "")


def _names_recipient(target: str, message: Message) -> bool:
    """Phishing pages fill in their login form from the part after #, plain or in base64."""
    address = target.rpartition("#")[2][:200].lstrip("?$")
    if "@" not in address:
        with suppress(binascii.Error):
            address = binascii.a2b_base64(address.encode() + b"==").decode("latin-1")
    return "@" in address[1:-3] and address.lower() in message.header("to").lower()
