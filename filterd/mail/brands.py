"""The names that phishing borrows most, and the domains that may use them.

A domain is matched by its registered label under .com, .net, .org or any country's suffix: amazon
covers amazon.de. Under .top and the like, only the brand itself is likely to be the company's, and
on a shared host such as web.app, nothing is.
"""

import re
from functools import lru_cache
from itertools import filterfalse

from filterd.mail.domains import is_free_mailbox, organisation, readable, skeleton

# A line is one company: its brands, then after a colon its other domains. One that ends in
# a hyphen is the start of many. Where suffixes follow, a name that merely starts so must have one.
_COMPANIES = """
microsoft, office 365, office365, microsoft 365, onedrive, sharepoint, outlook: office live \
    microsoftonline sharepointonline azure windows xbox skype aka
apple, icloud, itunes, apple id: me mac
google, gmail, youtube: googlemail android withgoogle
amazon, amazon prime, prime video: amazonaws aws audible amazonses
facebook, meta, instagram, whatsapp: facebookmail fb metamail
paypal, venmo
netflix
spotify: spotifymail
disney, disney plus: disneyaccount
linkedin
adobe: adobesign echosign
docusign
dropbox: dropboxmail hellosign
wetransfer
ebay
walmart
costco
lowes, lowe's
home depot
harbor freight
ace hardware
norton: nortonlifelock lifelock gendigital
mcafee
geek squad, best buy
dhl: deutschepost
fedex
ups: theupsstore
usps
dpd
royal mail
canada post: postescanada
postnl
correios
correos
chase, jpmorgan: jpmchase
wells fargo: wf wellsfargoemail
bank of america: bofa ml
citibank: citi citigroup
capital one
american express, amex: aexp
navy federal
usaa
hsbc
barclays
santander
bradesco
banco do brasil: bb
itau
livelo
mercado livre, mercado pago, mercado libre
sparkasse: spk- ksk- ssk- haspa naspa .de .at
postbank
commerzbank
volksbank: vb- vr- voba- .de .at
rabobank
mastercard
coinbase
binance
metamask: consensys
ledger
trezor: satoshilabs
trust wallet
opensea
cpanel
roundcube
xfinity, comcast
irs, internal revenue service: govdelivery
hmrc
"""
# With these around it, a brand is still the whole claim. "Apple Tree Nursery" claims nothing.
_FILLER = """
the my your from by and inc ltd llc com net org co de uk us usa online app team support help
helpdesk desk center centre service services customer customers care account accounts security
secure billing payment payments alert alerts notice notification notifications no reply noreply
mail email admin administrator department dept official info update updates verification verify
id express delivery shipping tracking parcel package bank banking wallet live store membership
member rewards reward survey winner gift order orders confirmation renewal subscription business
ads policy sign signature document documents docs file share drive cloud storage protection
antivirus kundenservice konto sicherheit equipe conta seguranca atendimento compte client soporte
jp fr br it es nl ca au cn
"""
_LURES = frozenset(
    ("secure", "security", "login", "signin", "verify", "verification", "account", "support")
)
# Help desks and survey firms write in a customer's name, and check who that customer is.
_AGENTS = frozenset(
    ("zendesk", "qualtrics", "qualtrics-survey", "qemailserver", "medallia", "myworkday", "narvar")
)
_ALSO_NAMES = frozenset(("chase", "meta", "norton", "ledger", "outlook"))
# A domain of a brand's name and one of these is not taken for the company's own.
_BAIT = _LURES | {"billing", "redelivery", "parcel", "package", "tracking", "refund", "unlock"}
_BAIT |= {"sicherheit", "konto", "tan", "pushtan", "legitimation", "verifizierung"}
_USUAL_SUFFIX = re.compile(r"com|net|org|gov|(?:(?:com?|net?|org?|gov)\.)?[a-z]{2}")
_MORE_THAN_A_COUNTRY = re.compile("[.-][a-z0-9.-]{3}")  # than .com.au; Chinese text may follow it
_SERIAL = re.compile(r"(?<![a-z])\d{4,}")
_WORDS = re.compile(r"[^\W_]+")


def _squeeze(name: str) -> str:
    return "".join(_WORDS.findall(name))


def _read_companies() -> dict[str, tuple[str, frozenset[str]]]:
    brands: dict[str, tuple[str, frozenset[str]]] = {}
    for line in _COMPANIES.strip().splitlines():
        listed, _, others = line.partition(":")
        names = [_squeeze(name) for name in listed.split(",")]
        brands |= {skeleton(name): (name, frozenset(names + others.split())) for name in names}
    return brands


_BRANDS = _read_companies()
_PIECES = {it[a:b] for it in _BRANDS for b in range(len(it) + 1) for a in range(b)}  # a quick test
_FILLERS = frozenset(skeleton(_FILLER).split())


def is_brand(host: str) -> bool:
    label = _label(host)
    return not is_free_mailbox(host) and _BRANDS.get(skeleton(label), ("",))[0] == label


def same_company(one: str, other: str) -> bool:
    label = _label(one)
    brand, owned = _BRANDS.get(skeleton(label), (label, frozenset[str]()))
    if brand == label and owned and not is_free_mailbox(other):
        return _owns(brand, owned, other)
    return label == _label(other)


def name_is_borrowed(name: str, domain: str) -> bool:
    """The display name is a brand's and nothing else, but the sender's domain is not."""
    words = _WORDS.findall(skeleton(_SERIAL.sub(" ", name)))[:12]
    start = next(filterfalse(_FILLERS.__contains__, words), None)
    if start not in _PIECES or name in _ALSO_NAMES:
        return False
    kept = [at for at, word in enumerate(words) if word not in _FILLERS]
    # A filler can be part of the brand, as in Trust Wallet; so can a product, as in Apple iCloud.
    first, last = kept[0], kept[-1] + 1
    spellings = [words[first:last], words[first : last + 1], words[max(first - 1, 0) : last]]
    if all(words[at] in _BRANDS for at in kept):
        spellings.append([words[first]])
    found = next(filter(None, [_BRANDS.get("".join(each)) for each in spellings]), None)
    return found is not None and not (_owns(*found, domain) or _is_among(_AGENTS, domain))


@lru_cache(8192)
def imitates_brand(host: str) -> bool:
    """As paypa1.com, paypal-login.example and paypal.com.example.net do."""
    host = readable(host)
    if _BRANDS.keys().isdisjoint(skeleton(host).replace("-", ".").split(".")):
        return False
    for label in host.split(".")[:-1]:
        words = label.split("-")
        for word in words:
            if len(word) < 5 or not (found := _BRANDS.get(skeleton(word))):
                continue
            brand, owned = found
            lures = len(word) > 5 and not _LURES.isdisjoint(words)
            goes_on = _MORE_THAN_A_COUNTRY.match(host.partition(f"{word}.com")[2])
            if (word != brand or lures or goes_on) and not _is_among(owned | _AGENTS, host):
                return True
    return False


def _owns(brand: str, owned: frozenset[str], host: str) -> bool:
    """Companies register more names than a list can hold, and most start with the brand."""
    label, _, suffix = organisation(host).partition(".")
    if is_free_mailbox(host) or label == "onmicrosoft":  # anyone can have one of these
        return False
    if _is_among(owned, host) or (brand == "hmrc" and host.endswith(".gov.uk")):
        return True
    homes = [each[1:] for each in owned if each.startswith(".")]
    if not (suffix in homes if homes else _USUAL_SUFFIX.fullmatch(suffix)):
        return False
    named = label.replace("-", "").startswith(brand) or label.endswith(f"-{brand}")
    named |= label[: label.find("-") + 1] in owned
    return named and _BAIT.isdisjoint(label.split("-"))


def _is_among(labels: frozenset[str], host: str) -> bool:
    label, _, suffix = organisation(host).partition(".")
    reserved = skeleton(label) in _BRANDS and "." not in suffix  # registries guard trade marks
    return label in labels and (reserved or bool(_USUAL_SUFFIX.fullmatch(suffix)))


def _label(host: str) -> str:
    return organisation(host).partition(".")[0]
