import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.config import from_yaml, load
from filterd.errors import ConfigError
from filterd.yamlfile import parse_yaml

IMAP = "accounts:\n  - name: home\n    host: imap.example.org\n    login: me\n"
WHOLE = IMAP + "    password_file: pw\n"


def loaded(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(tmp_path / "config.yaml")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "accounts:\nrules:\n"])
def test_every_key_is_optional(tmp_path, text):
    config = loaded(tmp_path, text)
    assert (config.accounts, config.state) == ((), tmp_path / "xdg-state/filterd")


def test_values_are_what_was_typed_and_paths_start_at_the_file(tmp_path):
    text = "State: ~/s\r\nrules: r.yaml\r\naccounts:\r\n\r\n- {name: no, host: h, login: 007,"
    config = loaded(tmp_path, f"\ufeff{text} password_file: pw, Security: STARTTLS}}\r\n")
    (account,) = config.accounts
    assert (account.name, account.login, account.imap_port) == ("no", "007", 143)
    assert (config.state, config.rules) == (Path.home() / "s", (tmp_path / "r.yaml",))
    assert account.password_file == tmp_path / "pw"


@pytest.mark.parametrize(("text", "words"), [
    ("acounts: []", "line 1: acounts: unknown key; did you mean `accounts`?"),
    (IMAP + "    pasword_file: pw", "line 5: accounts[1].pasword_file: unknown key; did you mean"),
    (WHOLE + "    folders: {junck: x}", "did you mean `junk`?"),
    (WHOLE + "    port: imaps", "line 6: accounts[1].port: expected a whole number"),
    (WHOLE + "    port: 70000", "accounts[1].port: use a number less than or equal to 65535"),
    (WHOLE + "    security: ssl", "accounts[1].security: use 'tls', 'starttls' or 'none'"),
    (WHOLE + "    security: none", "only for loopback"),
    (WHOLE + "    maildir: x", "either `host`"),
    (IMAP, "password_file"),
    (IMAP + "    password: hunter2", "`password` does not belong"),
    (WHOLE.replace("org", "org:993"), "the port is `port`"),
    ("accounts: [{maildir: a}, {maildir: b}]", "two accounts are named"),
    ("accounts: [{name: a, maildir: m}, {name: b, maildir: m}]", "listed twice"),
    ("accounts: home", "accounts[1]: expected keys"),
    ("accounts:\n\t- name: x", "line 2: not valid YAML"),
    ("state: a\nstate: b", "line 2: `state` is given twice"),
    ("state: ~", "state: name a folder for filterd alone"),
    ("state: $NO_SUCH_NAME/filterd", "state: $NO_SUCH_NAME is not set"),
    ("- state", "expected keys"),
    (b"state: caf\xe9\n", "UTF-8"),
])  # fmt: skip
def test_a_mistake_names_the_key_and_the_fix(tmp_path, text, words):
    with pytest.raises(ConfigError) as raised:
        loaded(tmp_path, text)
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(ConfigError, match="No such file"):
        load(tmp_path / "missing.yaml")


PIECES = [
    *("accounts", "smtp", "spamd", "web", "listen", "deliver", "maildir", "host", "oauth", "state"),
    *("folders", "profiles", "rules", "database", "provider", "google", "a", "1", "~x", "$X"),
    "\\0",
    *(": ", ":\n  ", "\n", "- ", "[", "]", "{", "}", ", ", '"', "&a ", "*a", "smtp://", "::1"),
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_a_config_or_a_clear_error(text):
    with suppress(ConfigError):
        assert from_yaml(parse_yaml(text.encode(), Path("config.yaml"))).profiles


KEYS = st.sampled_from(PIECES[:16])
VALUES = st.recursive(
    st.sampled_from([*PIECES[15:21], "", "\0", "[::", "127.0.0.1:1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=600)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_structure_is_a_config_or_a_clear_error(keys):
    with suppress(ConfigError):
        assert from_yaml(parse_yaml(json.dumps(keys).encode(), Path("config.yaml"))).profiles
