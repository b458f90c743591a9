"""Failures that a user can mend. They are shown as their message, never as a traceback."""


class FilterdError(Exception):
    """The message names the cause and, where there is one, the fix."""


class ConfigError(FilterdError):
    """A mistake in the config or in a rules file."""


class StoreError(FilterdError):
    """The database cannot be read or written."""


class AwayError(StoreError):
    """The database server cannot be reached for now."""
