"""A relay in front of a test IMAP server that records commands, and can break or alter them."""

import re
import socket
import threading
from contextlib import suppress


class Wire:
    def __init__(self, port):
        self.commands, self.connections, self._sockets = [], 0, []
        self.answer = lambda command: None
        """May return a status such as "NO [OVERQUOTA] Full", or "drop", or "silence"."""
        self.rewrite = lambda line: line
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def keys(self):
        """For an account that goes through this relay."""
        return {"port": self.port, "security": "none"}

    def sent(self, pattern):
        return [command for command in self.commands if re.match(pattern, command, re.I)]

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target))
                self.connections += 1
                self._sockets += [client, server]
                for each, pump in ((client, self._up), (server, self._down)):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=pump, args=(client, server), daemon=True).start()

    def _up(self, client, server):
        with suppress(OSError, ValueError), client.makefile("rb") as lines:
            for line in lines:
                tag, _, command = line.decode().strip().partition(" ")
                self.commands.append(command or tag)
                answer = self.answer(command or tag)
                if answer == "drop":
                    self.cut()
                elif answer is None:
                    server.sendall(line)
                elif answer != "silence":
                    client.sendall(f"{tag} {answer}\r\n".encode())
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    def _down(self, client, server):
        with suppress(OSError, ValueError), server.makefile("rb") as lines:
            for line in lines:
                client.sendall(self.rewrite(line))
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def hide(self, *capabilities):
        words = re.compile(rb" (?:%s)\b" % "|".join(capabilities).encode())
        self.rewrite = lambda line: words.sub(b"", line) if b"CAPABILITY" in line else line
