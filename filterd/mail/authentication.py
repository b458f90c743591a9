"""Reads Authentication-Results headers (RFC 8601). Whether to believe one is for the caller."""

import re
from dataclasses import dataclass

from filterd.mail.addresses import domain_of
from filterd.mail.domains import same_owner

HEADER = "authentication-results"
NO_ID = "microsoft"  # how the config names a server that, like Microsoft's, writes no id
MAX_HEADERS = 20  # read from the top

# The sender chooses what stands in comments and quotes, so nothing in them counts as a result.
_SPECIAL = re.compile(r'(\\.|[()"])')
_SIMPLE = re.compile(r'\([^()"\\]*+\)|"[\w+/=.@-]*+"')
_COMMENT = re.compile(r"\([^()\\]*+\)")
_RESULT = re.compile(r";\s*+(spf|dkim|dmarc|compauth)(?:\s*+/\s*+\d++)?\s*+=\s*+(\w++)([^;]*+)")
_IDENTITY = re.compile(r"\s(smtp\.mailfrom|header\.(?:d|i|from))\s*+=\s*+(\S++)")
_VOUCHES_FOR = {
    "spf": ("smtp.mailfrom",),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "compauth": (),  # Microsoft's own guess, of which only a failure is used
}


@dataclass(slots=True)
class Report:
    """What one server found."""

    server: str
    results: list[tuple[str, str, str]]
    """The method, its outcome and the rest of the statement, for SPF, DKIM and DMARC."""

    def proves(self, domain: str) -> bool:
        """A pass for this domain, or for another of the same organisation."""
        for method, outcome, rest in self.results:
            if outcome == "pass":
                given = dict(reversed(_IDENTITY.findall(rest)))
                named = next((given[key] for key in _VOUCHES_FOR[method] if key in given), "")
                if same_owner(domain_of(named), domain):
                    return True
        return False

    def failure(self) -> str | None:
        """The trait for the worst that it says."""
        said = {(method, outcome) for method, outcome, _ in self.results}
        if ("dmarc", "pass") in said:
            return None
        if ("dmarc", "fail") in said:
            return "dmarc-fail"
        if any(outcome in ("pass", "bestguesspass", "temperror") for _, outcome in said):
            return "unauthenticated" if ("compauth", "fail") in said else None
        if ("spf", "fail") in said or ("spf", "softfail") in said:
            return "spf-fail"
        return "unauthenticated" if any(method == "spf" for method, _ in said) else None


def read_report(value: str) -> Report:
    statements = _without_comments(value.lower())
    first = statements.partition(";")[0]
    if "=" in first:
        server = NO_ID
    else:
        server = "".join(first.split()[:1]).rstrip(".")
        server = "" if server == NO_ID else server
    return Report(server, _RESULT.findall(f";{statements}"))


def values(headers: dict[str, str]) -> list[str]:
    """Topmost first."""
    return headers[HEADER].split("\n", MAX_HEADERS)[:MAX_HEADERS] if HEADER in headers else []


def topmost_report(headers: dict[str, str]) -> Report | None:
    """The first that speaks of SPF, DKIM or DMARC, whoever wrote it."""
    return next((report for report in map(read_report, values(headers)) if report.results), None)


def _without_comments(value: str) -> str:
    """A quoted string stays one word. After an unbalanced comment or quote, nothing is left."""
    if '"' in value:
        simple = _SIMPLE.sub(lambda m: " " if m[0][0] == "(" else m[0][1:-1], value)
    else:
        simple = _COMMENT.sub(" ", value)
    if not ("(" in simple or '"' in simple or ")" in simple):
        return simple
    kept, depth, quoted = [], 0, False
    for piece in _SPECIAL.split(value):
        if piece == '"' and not depth:
            quoted = not quoted
        elif quoted:
            kept.append(re.sub(r"[\s;]", "_", piece))
        elif piece == "(":
            depth += 1
            kept.append(" ")
        elif piece == ")":
            if not depth:
                return "".join(kept).partition(";")[0]  # someone closed the server's comment
            depth -= 1
        elif not depth:
            kept.append(piece.replace("\\;", "_"))
    return "".join(kept)
