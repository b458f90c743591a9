"""Which user of this machine is at the other end of a request. Only Linux tells."""

from contextlib import suppress
from pathlib import Path

from starlette.requests import Request


def user_behind(request: Request) -> int | None:
    """The owner of the client's socket; None if it is gone, or is not the only such socket."""
    (_, theirs), (_, ours) = request.scope["client"], request.scope["server"]
    ports, found = (f":{theirs:04X}", f":{ours:04X}"), set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for line in Path("/proc/self/net", table).read_text().splitlines():
                _, near, far, _, _, _, _, user, _, inode, *_ = line.split()
                if (near[-5:], far[-5:]) == ports and inode != "0":  # a closed one has no inode
                    found.add(int(user))
    return found.pop() if len(found) == 1 else None
