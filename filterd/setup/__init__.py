"""From an address to a working account: finding the server, signing in, writing the config."""
