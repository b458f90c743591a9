"""A person at a mail client, for each back end, and sample mail whose verdict is certain."""

import os
import smtplib
import subprocess
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from imapclient import IMAPClient

from filterd.folders.maildir import fresh_name

RULES = """
- {name: test-spam, when: [{subject: "[spam]"}], then: spam}
- {name: test-ham, when: [{subject: "[ham]"}], then: ham}
"""
FOLDERS = ("INBOX", "Junk", "Trash", "Sent", "Archive", "Lists", "Drafts")
FLAGS = {"S": rb"\Seen", "R": rb"\Answered", "F": rb"\Flagged", "T": rb"\Deleted"}


def mail(kind, text="Some words.", headers=""):
    """`kind` is ham or spam, which RULES decide; anything else is left to the model."""
    token = uuid.uuid4().hex
    return (
        f"From: Desk <desk@{kind}.example>\nTo: me@home.example\nSubject: [{kind}] {token}\n"
        f"Date: Mon, 04 Jan 2027 10:00:00 +0000\nMessage-ID: <{token}@{kind}.example>\n"
        f"{headers}\n{text}\n".replace("\n", "\r\n").encode()
    )


def message_id(raw):
    return raw.split(b"Message-ID: <")[1].split(b">")[0].decode()


def altered(raw):
    """As Outlook might upload it again."""
    changed = raw.replace(b"From: Desk <", b'From: "Desk" <').replace(b"\r\n", b"\n")
    return b"X-MS-Has-Attach: \nThread-Index: AQHZ\n" + changed


class User:
    def where(self, raw):
        """The folder of each copy that is not flagged as deleted."""
        return [folder for folder in self.folders() for _ in self.find(folder, raw)]

    def drag(self, raw, source, target, how="move"):
        handle = self.find(source, raw)[0]
        if how == "move":
            self.move(source, handle, target)
            return
        stored, flags = self.read(source, handle)
        if how == "delete-then-append":
            self.expunge(source, handle)
        if how == "copy":
            self.copy(source, handle, target)
            self.add_flag(source, handle, "T")
        else:
            self.put(target, altered(stored), flags)
        if how == "append":
            self.expunge(source, handle)

    def flag(self, raw, folder, flag):
        self.add_flag(folder, self.find(folder, raw)[0], flag)

    def delete(self, raw, folder):
        self.expunge(folder, self.find(folder, raw)[0])

    def snapshot(self):
        """The bytes and flags of everything, wherever it is."""
        return sorted(self.read(f, handle) for f in self.folders() for handle in self.find(f))


class ImapUser(User):
    def __init__(self, server, home, folders=FOLDERS):
        self.server, self.name = server, uuid.uuid4().hex
        (home / "password").write_text("secret\n")
        self.account = {
            "name": "test",
            "host": "127.0.0.1",
            "port": server.tls_port,
            "ca_file": str(server.cert),
            "login": self.name,
            "password_file": str(home / "password"),
        }
        self.connect()
        for folder in set(folders) - set(self.folders()):
            self.create(folder)

    def connect(self):
        self.client = IMAPClient("127.0.0.1", self.server.port, ssl=False)
        self.client.login(self.name, "secret")

    def close(self):
        self.client.shutdown()

    def folders(self):
        return sorted(
            name for flags, _, name in self.client.list_folders() if rb"\Noselect" not in flags
        )

    def create(self, folder):
        self.client.create_folder(folder)

    def rename(self, folder, name):
        self.client.select_folder("INBOX")
        self.client.rename_folder(folder, name)

    def deliver(self, raw):
        with smtplib.LMTP("127.0.0.1", self.server.lmtp_port, "localhost") as lmtp:
            lmtp.sendmail("sender@elsewhere.example", [self.name], raw)

    def put(self, folder, raw, flags="", age=0):
        arrived = datetime.fromtimestamp(time.time() - age, UTC)
        self.client.append(folder, raw, [FLAGS[flag] for flag in flags], arrived)

    def find(self, folder, raw=None):
        self.client.select_folder(folder, readonly=True)
        only = ["HEADER", "Message-ID", message_id(raw)] if raw else []
        return self.client.search(["UNDELETED", *only])

    def read(self, folder, uid):
        items = self.client.fetch([uid], ["BODY.PEEK[]", "FLAGS"])[uid]
        assert set(items[b"FLAGS"]) <= {*FLAGS.values(), rb"\Recent"}
        return items[b"BODY[]"], "".join(k for k, flag in FLAGS.items() if flag in items[b"FLAGS"])

    def move(self, folder, uid, target):
        self.client.select_folder(folder)
        self.client._imap.uid("MOVE", str(uid), self.client._normalise_folder(target))

    def copy(self, folder, uid, target):
        self.client.copy([uid], target)

    def add_flag(self, folder, uid, flag):
        self.client.select_folder(folder)
        self.client.add_flags([uid], [FLAGS[flag]])

    def expunge(self, folder, uid):
        self.add_flag(folder, uid, "T")
        self.client._imap.uid("EXPUNGE", str(uid))

    def renumber(self, folder):
        """A new UIDVALIDITY, as after a restore from backup."""
        self.client.select_folder(folder, readonly=True)
        validity = self.client.select_folder(folder, readonly=True)[b"UIDVALIDITY"] + 1000
        self.close()
        command = ["mailbox", "update", "-u", self.name, "--uid-validity", str(validity), folder]
        subprocess.run(["doveadm", "-c", self.server.root / "conf", *command], check=True)
        self.connect()


class MaildirUser(User):
    def __init__(self, home, folders=FOLDERS):
        self.root = home / "Maildir"
        self.account = {"name": "test", "maildir": str(self.root)}
        for folder in folders:
            self.create(folder)

    def close(self):
        pass

    def path(self, folder):
        return self.root if folder == "INBOX" else self.root / f".{folder.replace('/', '.')}"

    def folders(self):
        return sorted(["INBOX", *(p.name[1:].replace(".", "/") for p in self.root.glob(".*"))])

    def create(self, folder):
        for part in ("cur", "new", "tmp"):
            (self.path(folder) / part).mkdir(parents=True)

    def rename(self, folder, name):
        self.path(folder).rename(self.path(name))

    def deliver(self, raw):
        self.put("INBOX", f"Received: by mx.home.example id {fresh_name()}\r\n".encode() + raw)

    def put(self, folder, raw, flags="", age=0):
        name = fresh_name()
        draft = self.path(folder) / "tmp" / name
        draft.write_bytes(raw)
        os.utime(draft, (time.time() - age,) * 2)
        draft.rename(self.path(folder) / (f"cur/{name}:2,{flags}" if flags else f"new/{name}"))

    def find(self, folder, raw=None):
        found = []
        for path in [*self.path(folder).glob("new/*"), *self.path(folder).glob("cur/*")]:
            with suppress(FileNotFoundError):
                wanted = raw is None or message_id(raw).encode() in path.read_bytes()
                if wanted and "T" not in path.name.partition(":2,")[2]:
                    found.append(path)
        return found

    def read(self, folder, path):
        return path.read_bytes(), path.name.partition(":2,")[2]

    def move(self, folder, path, target):
        path.rename(self.path(target) / path.parent.name / path.name)

    def copy(self, folder, path, target):
        name = fresh_name() + "".join(path.name.partition(":")[1:])
        os.link(path, self.path(target) / path.parent.name / name)

    def add_flag(self, folder, path, flag):
        name, _, flags = path.name.partition(":2,")
        path.rename(self.path(folder) / "cur" / f"{name}:2,{''.join(sorted({*flags, flag}))}")

    def expunge(self, folder, path):
        path.unlink()

    def renumber(self, folder):
        """Every file gets a new name, as when a synchroniser downloads the folder again."""
        for path in self.find(folder):
            path.rename(path.with_name(fresh_name() + "".join(path.name.partition(":")[1:])))
