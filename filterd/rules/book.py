"""The rules in force: the shipped files, then the user's. A failed reload changes nothing."""

from collections.abc import Sequence
from pathlib import Path

from filterd.errors import ConfigError
from filterd.rules.matcher import RuleSet
from filterd.rules.rule import Rule
from filterd.rules.syntax import read_rules, shipped_rules
from filterd.yamlfile import read_yaml


class RuleBook:
    def __init__(self, paths: Sequence[Path] = ()) -> None:
        """Raises ConfigError if a file is broken, since there are no good rules to fall back on."""
        self._files = shipped_rules() | {path: read_rules(read_yaml(path)) for path in paths}
        self.paths = list(self._files)
        self.current = _merge(self._files)
        self.errors: list[str] = []
        """What was wrong at the last reload."""

    def reload(self) -> None:
        """Read every file again. A broken one keeps its last good rules and goes into `errors`."""
        files, errors = dict(self._files), []
        for path in self.paths:
            try:
                files[path] = read_rules(read_yaml(path))
            except ConfigError as error:
                errors.append(str(error))
        try:
            self.current, self._files = _merge(files), files
        except ConfigError as error:
            errors.append(str(error))
        self.errors = errors


def _merge(files: dict[Path, list[Rule]]) -> RuleSet:
    """A later rule replaces an earlier one of the same name."""
    return RuleSet({rule.name: rule for rules in files.values() for rule in rules}.values())
