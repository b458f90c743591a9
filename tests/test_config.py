from pathlib import Path

import pytest

from filterd.config import load
from filterd.errors import ConfigError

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
    (WHOLE + "    port: 70000", "accounts[1].port: use less than or equal to 65535"),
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
