"""Running under systemd: `notify` talks to it, and `install` writes the unit."""
