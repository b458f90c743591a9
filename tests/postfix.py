"""A throw-away Postfix on loopback, wired with the files in plugins/. Needs root."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from dovecot import Dovecot
from listening import free_port
from support import ROOT, until

MAIN = """\
compatibility_level = 3.6
myhostname = mx.home.example
mydestination =
relay_domains = home.example
mynetworks = 127.0.0.0/8
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/log
maillog_file_prefixes = {root}
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
alias_maps =
local_header_rewrite_clients =
message_drop_headers =
in_flow_delay = 0
default_transport = lmtp:inet:127.0.0.1:{lmtp}
relay_transport = $default_transport
lmtp_line_length_limit = 0
"""
SERVICES = """\
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
error unix - - n - - error
retry unix - - n - - error
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""
SIEVE = """\
protocol lmtp {{\n mail_plugins = sieve\n}}
plugin {{\n sieve_before = {script}\n}}
service auth {{\n inet_listener {{\n port = {port}\n }}\n}}
disable_plaintext_auth = no
"""


class Postfix:
    """Listens on `port`, and delivers everything to `dovecot`, which has our Sieve script."""

    def __init__(self, plugin, main="", master=""):
        self.port, self.filter_port, self.return_port, self.sasl_port = (
            free_port() for _ in range(4)
        )
        self.main = main + (ROOT / "plugins/postfix/main.cf").read_text() * ("after" in plugin)
        self.master = master + (
            (ROOT / "plugins/postfix" / plugin)
            .read_text()
            .replace("\nsmtp ", f"\n127.0.0.1:{self.port} ")
            .replace(":10025", f":{self.filter_port}")
            .replace(":10026", f":{self.return_port}")
        )
        self.keys = {
            "listen": f"127.0.0.1:{self.filter_port}",
            "deliver": f"smtp://127.0.0.1:{self.return_port}",
        }

    @property
    def log(self):
        return (self.root / "log").read_text(errors="replace")

    def files(self, user, folder=""):
        return sorted((self.dovecot.maildir(user) / folder / "new").glob("*"))

    def queued(self):
        folders = ("incoming", "active", "deferred")
        return sum(len(each[2]) for name in folders for each in os.walk(self.root / "queue" / name))

    def retry(self):
        subprocess.run(["postqueue", "-c", self.root / "etc", "-f"], check=True)

    def __enter__(self):
        with ExitStack() as stack:
            self.root = root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            root.chmod(0o755)
            for name in ("etc", "queue", "sieve"):
                (root / name).mkdir(0o755)
            shutil.chown(root / "sieve", "nobody")
            script = shutil.copy(ROOT / "plugins/sieve/filterd.sieve", root / "sieve")
            extra = SIEVE.format(script=script, port=self.sasl_port)
            self.dovecot = stack.enter_context(Dovecot(extra=extra))
            values = {"cert": self.dovecot.root, "sasl": self.sasl_port}
            main = (MAIN + self.main).format(root=root, lmtp=self.dovecot.lmtp_port, **values)
            for name, text in (("main.cf", main), ("master.cf", SERVICES + self.master)):
                (root / "etc" / name).write_text(text)
                os.utime(root / "etc" / name, (0, 0))  # Postfix waits for a new file to settle
            control = ["postfix", "-c", root / "etc"]
            subprocess.run([*control, "post-install", "create-missing"], check=True)
            folder = subprocess.check_output(["postconf", "-dh", "daemon_directory"], text=True)
            master = subprocess.Popen([f"{folder.strip()}/master", "-c", root / "etc"])
            stack.callback(master.wait)
            stack.callback(master.terminate)
            until(self._listening)
            self._stack = stack.pop_all()
        return self

    def _listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 30) as probe:
            return probe.recv(3) == b"220"

    def __exit__(self, *_):
        self._stack.close()
