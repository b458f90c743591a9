#!/usr/bin/env python3
"""Kill -9 at random moments while mail arrives by IMAP and SMTP and a user drags it. Needs root."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from dovecot import Dovecot
from kills import Storm

NO_MOVE = "IMAP4rev1 IDLE UIDPLUS NAMESPACE LITERAL+"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--no-move", action="store_true", help="a server without MOVE")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Dovecot(NO_MOVE * args.no_move) as server:
        figures, broken = Storm(server, Path(home), args.messages, args.kills).run()
    print(figures, *broken[:50], f"{len(broken)} promises broken", sep="\n")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
