"""Shows a page to the user who ran a command."""

import os
import sys
import webbrowser


def browse(address: str) -> bool:
    """False on a Linux machine with no screen, where a text browser would take the terminal."""
    screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {*os.environ}
    return bool(screen) and webbrowser.open(address)
