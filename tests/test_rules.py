import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from letters import letter

from filterd import Filter
from filterd.errors import ConfigError
from filterd.mail import Message, parse
from filterd.mail.traits import TRAITS
from filterd.rules import RuleBook, RuleSet
from filterd.rules.fields import FIELDS
from filterd.rules.syntax import read_rules
from filterd.yamlfile import parse_yaml

DOCS = (Path(__file__).parent.parent / "docs" / "rules.md").read_text()
MESSAGE = parse(
    letter(
        "Agent 007 says no to version 1.10.\nSatisfaction   guaranteed {now}: "
        "https://shop.example.net/ СКИДКА 代开发票 " + "filler " * 3000 + "finale",
        From='"boss@example.org" <sales@mail.example.com>',
        Cc="team@example.org",
        Subject="=?utf-8?q?Make_$$_at_the_Caf=C3=A9?=",
        X_Score="score=7.5 required=5",
        Received=["from a.test", "from b.test"],
        attach=("Report.PDF", b"%PDF"),
    )
)


def load(text):
    data = text if isinstance(text, bytes) else text.encode()
    return RuleSet(read_rules(parse_yaml(data, Path("my.yaml"))))


def rule(clause):
    return f"- name: mine\n  when:\n    - {clause}\n  then: spam\n"


@pytest.mark.parametrize(
    ("hit", "miss"),
    [
        ('{subject: "$$"}', '{subject: "$$$"}'),
        ("{Subject: CAFÉ}", "{subject: cafes}"),
        ("{body: [007, no, 1.10]}", "{body: [007, 1.100]}"),
        ("{body: satisfaction guaranteed, subject: make}", "{body: agent, subject: agent}"),
        ("{body: [скидка, 发票, '{now}', finale]}", "{body: скидки}"),
        ("{body: {word: [agent, скидка, 发票]}}", "{body: {word: скид}}"),
        ("{body: {any: [absent, {word: says}]}}", "{body: {any: [absent, {word: say}]}}"),
        (r"{body: {regex: 'agent \d{3}\b'}}", r"{body: {regex: '(?-i)agent'}}"),
        ("{subject: {starts: make, ends: café}}", "{subject: {starts: café}}"),
        ("{subject: {is: make $$ at the café}}", "{subject: {is: make}}"),
        ("{from: {domain: example.com}}", "{from: {domain: example.org}}"),
        ("{sender: {domain: '*.example.com'}}", "{from: {domain: ample.com}}"),
        ("{from: {is: Sales@mail.example.com}}", "{from: {is: boss@example.org}}"),
        ("{from: {any: {domain: [a.test, example.com]}}}", "{from: {any: {is: [a@b, c@d]}}}"),
        ("{from_name: boss}", "{from_name: sales}"),
        ("{to: {is: team@example.org}}", "{to: {is: am@example.org}}"),
        ("{link: {domain: example.net}}", "{link: {domain: shop.example}}"),
        ("{attachment: {ends: .pdf}, attachment_type: octet}", "{attachment: {ends: .exe}}"),
        ("{not: {body: absent}}", "{not: {body: absent, subject: make}}"),
        ("{body: {not: [absent, missing]}}", "{body: {not: [absent, agent]}}"),
        ("{header: {X-Score: {over: 7}}}", "{header: {X-Score: {over: 7.5}}}"),
        ("{header: {Received: {starts: from b}}}", "{header: {Absent: {under: 1}}}"),
        ("{header: {List-Id: {exists: no}}}", "{reply_to: {exists: yes}}"),
        ("{size: {over: 20kB, under: 1MB}}", "{size: {over: 30 kB}}"),
        ("{recipient_count: {is: 2}}", "{link_count: {is: 2}}"),
        ("{not: {trait: html}}", "{html: form}"),
    ],
)
def test_each_kind_of_test_on_a_message_and_on_its_excerpt(hit, miss):
    for message in (MESSAGE, Message.unpack(MESSAGE.pack())):
        assert load(rule(hit)).match(message)
        assert not load(rule(miss)).match(message)


def test_one_line_is_enough_and_the_rule_hits_once():
    rules = load(rule("{body: absent}\n    - {body: agent}\n    - {subject: make}"))
    assert [each.name for each in rules.match(MESSAGE)] == ["mine"]
    assert [clause.line for _, clause in rules.clauses(MESSAGE)] == [4, 5]


@pytest.mark.parametrize("typed", ["Bücher.example", "xn--bcher-kva.example"])
@pytest.mark.parametrize("sent", ["bücher.example", "xn--bcher-kva.example"])
def test_an_international_domain_in_either_spelling(typed, sent):
    assert load(rule(f"{{link: {{domain: {typed}}}}}")).match(parse(letter(f"https://{sent}/")))


def test_a_regex_cannot_backtrack():
    assert not load(rule("{body: {regex: '(a+)+b'}}")).match(parse(letter("a" * 40_000)))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("name: mine", 1, "is a list"),
        (rule("{subjet: a}"), 3, "did you mean `subject`"),
        (rule("{subject: a, b}"), 3, "comma in quotes"),
        (rule("{subject: {regex: '(?=a)'}}"), 3, "no look-around"),
        (rule(r'{subject: {regex: "\d"}}'), 3, "single quotes"),
        (rule("{subject: {wrod: a}}"), 3, "did you mean `word`"),
        (rule("{subject: }"), 3, "is empty"),
        (rule('{subject: "\\u200b"}'), 3, "match all mail"),
        (rule("{}"), 3, "match all mail"),
        (rule("{subject: a, subject: b}"), 3, "given twice"),
        (rule("{from: {domain: [a.test, b.test]}}"), 3, "{any: {domain: [...]}}"),
        (rule("{link: {domain: 'https://a.test/'}}"), 3, "one name such as"),
        (rule("{link: 'https://a.test'}"), 3, "only host names"),
        (rule("{from: {not: {is: 'Shop <a@a.test>'}}}"), 3, "the address alone"),
        (rule("{from: '*@a.test'}"), 3, "no wildcard"),
        (rule("{attachment: '*.exe'}"), 3, "no wildcard"),
        (rule("{header: {'List-Id:': a}}"), 3, "like List-Id"),
        (rule("{not: {subject: {not: [a, b]}}}"), 3, "takes one test"),
        (rule("{not: {not: {subject: a, body: b}}}"), 3, "takes one test"),
        (rule("{subject: {any: [{starts: a, ends: b}, c]}}"), 3, "is one test"),
        (rule("{size: 100}"), 3, "is a number"),
        (rule("{size: {over: big}}"), 3, "takes a number"),
        (rule("{trait: hiden-text}"), 3, "did you mean `hidden-text`"),
        (rule("{subject: *free*}"), 3, "quotes"),
        (rule("{subject: a}").replace("spam", "junk"), 4, "spam, ham, off or a weight"),
        (rule("{subject: a}").replace("spam", "nan"), 4, "spam, ham, off or a weight"),
        (rule("{subject: a}").replace("  then", "\tthen"), 4, "not tabs"),
        (rule("{subject: a}") * 2, 5, "already a rule"),
        ("- {name: mine, then: 1}", 1, "needs `when`"),
        (rule("{subject: a}").replace("name: ", "name:\xa0"), 2, "no-break spaces"),
        (b"# a\n- name: caf\xe9\n", 2, "UTF-8"),
        ("[" * 100_000, 1, "depth"),
        ("- &a0 a\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(900)), 31, "30 levels"),
        ("- &a0 a\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 99}]\n" for n in range(9)), 4, "values"),
    ],
    ids=range(34),
)
def test_a_mistake_names_file_line_and_cause(text, line, cause):
    with pytest.raises(ConfigError, match=rf"^my\.yaml, line {line}: .*{re.escape(cause)}"):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(encoding):
    text = "---\n\n# mine\n" + rule("{subject: café}").replace("then: spam", "Then: SPAM")
    assert load(text.replace("\n", "\r\n").encode(encoding)).match(MESSAGE)[0].decides == "spam"


def test_a_broken_file_keeps_its_last_good_rules(tmp_path):
    path = tmp_path / "my.yaml"
    path.write_text(rule("{body: agent}"))
    book = RuleBook([path])
    path.write_text(rule("{bdy: agent}"))
    book.reload()
    assert "my.yaml, line 3" in book.errors[0]
    assert "mine" in [each.name for each in book.current.match(MESSAGE)]
    path.write_text("# none now")
    book.reload()
    assert not book.errors
    assert "mine" not in [each.name for each in book.current.match(MESSAGE)]


@pytest.mark.parametrize(
    ("change", "weights"),
    [("then: 1", [1]), ("then: off", []), ("when: {body: absent}, then: 9", [])],
)
def test_a_users_rule_replaces_the_shipped_one_of_its_name(tmp_path, change, weights):
    path = tmp_path / "my.yaml"
    path.write_text(f"- {{name: disguised-executable, {change}}}")
    hits = RuleBook([path]).current.match(parse(letter(attach=("a.pdf.exe", b"x"))))
    assert [each.weight for each in hits] == weights


def test_ham_wins_over_spam(tmp_path):
    path = tmp_path / "my.yaml"
    path.write_text(rule("{body: offer}") + "- {name: ours, when: {subject: staff}, then: ham}")
    with Filter.open(tmp_path / "state", rules=[path]) as spam_filter:
        assert spam_filter.score(letter("An offer")).label == "spam"
        assert spam_filter.score(letter("An offer", Subject="Staff")).label == "ham"


def test_the_manual_is_complete_and_its_examples_load(tmp_path):
    names = [*FIELDS, *TRAITS, *(each.name for each in RuleBook().current.rules)]
    assert [name for name in names if f"`{name}`" not in DOCS] == []
    examples = re.findall(r"```yaml\n(- .*?)```", DOCS, re.S)
    assert examples and all(load(example).rules for example in examples)


FUZZ = settings(max_examples=300, derandomize=True, deadline=None, database=None)
KEYS = st.sampled_from(
    ["subject", "from", "size", "trait", "header", "not", "any", "is", "regex", "over", "exists"]
)
VALUES = st.recursive(
    st.sampled_from(
        ["a", "1", "yes", "html", "''", "'('", r"'\Q'", r"'\C'", "'a{999}'", "٣", "{}"]
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.builds("{{{}: {}}}".format, KEYS, inner)
    ),
    max_leaves=5,
)


@FUZZ
@given(KEYS, VALUES)
def test_any_clause_loads_and_runs_or_is_refused(key, value):
    with contextlib.suppress(ConfigError):
        rules = load(rule(f"{{{key}: {value}}}"))
        assert rules.match(MESSAGE) in ((), rules.rules)


@FUZZ
@given(st.integers(0, 60), st.binary(max_size=3) | st.text("[]{}&*!|>-:?#%'\"\\\t\n ", max_size=6))
def test_any_damage_to_a_file_loads_or_is_refused_by_line(at, noise):
    data = rule("{subject: [a, {word: b}]}").encode()
    try:
        load(data[:at] + (noise if isinstance(noise, bytes) else noise.encode()) + data[at:])
    except ConfigError as error:
        assert re.match(r"my\.yaml, line \d+: \S", str(error))
