import pytest
from mailboxes import MaildirUser, mail

from filterd.config.accounts import FolderNames
from filterd.folders.maildir import Maildir
from filterd.folders.model import Folder
from filterd.folders.roles import assign


def roles(*names, **configured):
    folders = [
        Folder(name, tuple(name.split("/")), frozenset(flag.split()))
        for name, _, flag in (each.partition("\\") for each in names)
    ]
    return assign(folders, FolderNames(**configured))


@pytest.mark.parametrize(("names", "role"), [
    (["Rubbish\\junk"], "junk"),
    (["SPAM"], "junk"),
    (["INBOX", "INBOX/Junk E-mail"], "junk"),
    (["[Gmail]/Спам"], "junk"),
    (["Gelöschte Elemente"], "trash"),
    (["Trash", "Trash/Old project"], "trash"),
    (["Éléments envoyés"], "sent"),
    (["Archive", "Archive/2026"], "archive"),
    (["Receipts"], "filed"),
    (["Projects/Spam"], "unclear"),
    (["Junk", "Junk/Not spam"], "unclear"),
    (["Bulk"], "junk"),
    (["Junk", "Bulk"], "filed"),
    (["Entwürfe"], None),
    (["[Gmail]/Important\\important"], None),
])  # fmt: skip
def test_roles_by_flag_and_name(names, role):
    assert roles(*names).get(names[-1].partition("\\")[0]) == role


def test_spam_goes_to_the_configured_then_the_flagged_folder():
    assert next(iter(roles("Junk", "Z\\junk"))) == "Z"
    assert next(iter(roles("Junk", "Z\\junk", "Mine", junk="mine"))) == "Mine"
    assert roles("Junk", "Lists", ignore="lists") == {"Junk": "junk"}


@pytest.mark.parametrize(("layout", "junk"), [
    ([""], ".Junk"), (["Inbox", "Work/2026"], "Junk"), (["", "Work"], "Junk"),
])  # fmt: skip
def test_a_maildir_gets_a_junk_folder_in_its_own_layout(tmp_path, layout, junk):
    for folder in layout:
        for part in ("cur", "new", "tmp"):
            (tmp_path / folder / part).mkdir(parents=True)
    (tmp_path / layout[0] / "cur/1.host,S=5,U=7:2,Pa").write_bytes(b"hello")
    maildir = Maildir(tmp_path)
    maildir.open()
    maildir.move("INBOX", list(maildir.listing("INBOX", None)[1]), maildir.create_junk())
    (moved,) = tmp_path.glob("**/cur/*")
    assert moved.parent == tmp_path / junk / "cur"
    assert moved.name.endswith(",S=5:2,P")


def test_maildir_names_in_any_encoding(tmp_path):
    person = MaildirUser(tmp_path, ["INBOX", "Ind&AOk-sirables", "R&D", "caf\udce9"])
    (person.root / "new/caf\udce9").write_bytes(raw := mail("ham"))
    maildir = Maildir(person.root)
    assert {each.name for each in maildir.folders()} == {"INBOX", "Indésirables", "R&D", r"caf\xe9"}
    assert list(maildir.fetch("INBOX", list(maildir.listing("INBOX", None)[1]))) == [
        (r"caf\xe9", raw)
    ]
