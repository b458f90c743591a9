"""`filterd rules`: check, list, test and suggest. None of them changes what is in force."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filterd.cli.common import ConfigOption, JsonOption, ProfileOption, complain, count, progress
from filterd.cli.mail import (
    CorpusOption,
    HamOption,
    Mail,
    SeedOption,
    SpamOption,
    named_mail,
    print_table,
)
from filterd.errors import ConfigError, FilterdError
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.lab.tryout import Hits, RuleResult, Tryout
    from filterd.rules import Rule

HELD_OUT = 0.3
LEAST = 20  # of each label, for suggestions
app = typer.Typer(help="Check, list, test and suggest rules.", no_args_is_help=True)


@app.command()
def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="By default, the config's rules files."),
    ] = None,
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Find mistakes in rules files, and lines that do harm."""
    from filterd.rules import RuleSet
    from filterd.rules.syntax import read_rules
    from filterd.yamlfile import read_yaml

    mail = named_mail(config, profile, ham, spam, corpus)
    sound, errors, warnings = {}, [], []
    for path in files or mail.config.rules:
        try:
            sound[path] = len(RuleSet(read_rules(read_yaml(path))).rules)
        except ConfigError as error:
            errors.append(str(error))
    for result in _try(list(sound), mail, 0).rules if sound and not errors else ():
        warnings += [
            f"{result.rule.source}: in `{result.rule.name}`, {clause.text} {harm}"
            for clause in result.clauses
            if (harm := _harm(result, clause.hits))
        ]
    if as_json:
        counts = {str(path): rules for path, rules in sound.items()}
        print(json.dumps({"files": counts, "errors": errors, "warnings": warnings}))
    else:
        for path, rules in sound.items():
            print(printable(f"{path}: {count(rules, 'rule')}, no mistakes{_idle(path, mail)}"))
        for warning in warnings:
            print(printable(f"Warning: {warning}"))
        for problem in errors:
            complain(problem)
        if not sound and not errors:
            print("The config lists no rules files, so only the shipped rules are in force.")
    if errors:
        raise typer.Exit(2)


@app.command("list")
def list_(
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """List the rules in force, with their hits on past mail."""
    mail = named_mail(config, profile, ham, spam, corpus)
    tried = _try(_in_force(mail), mail, 0)
    if as_json:
        print(json.dumps(_as_json(tried)))
        return
    rows = [
        (rule.name, _then(rule), f"{hits.spam:,}", f"{hits.ham:,}", printable(rule.description))
        for rule, hits, _ in tried.rules
    ]
    print_table([("Rule", "Then", "Spam", "Ham", "Description"), *rows], "<>>><")
    print(f"\nHits are among {tried.spam:,} spam and {tried.ham:,} ham.")


@app.command()
def test(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="By default, all the rules in force.")
    ] = None,
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    examples: Annotated[
        int, typer.Option(min=0, metavar="N", help="Messages to show of each kind of hit.")
    ] = 3,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Show the spam and ham that each rule and line would hit."""
    mail = named_mail(config, profile, ham, spam, corpus)
    tried = _try([file] if file else _in_force(mail), mail, examples)
    if not tried.rules:
        raise FilterdError(f"{file} has no rules; start each with `- name: ...`")
    if not tried.spam + tried.ham:
        raise FilterdError(
            "there is no labelled mail to try rules on; teach some with `filterd train`,"
            " or name some with --ham and --spam, or --corpus"
        )
    if as_json:
        print(json.dumps(_as_json(tried)))
    else:
        print(f"Tried on {tried.spam:,} spam and {tried.ham:,} ham.")
        for result in tried.rules:
            _show(result, tried)
    if not (tried.spam and tried.ham):
        lacking = "spam" if tried.ham else "ham"
        complain(f"with no {lacking}, this is half a test; teach some, or add --{lacking} PATH")


@app.command()
def suggest(
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Find rules in past mail, and print them as a rules file.

    Comments give the precision and recall of each rule and line, on mail held out from the
    fitting. The rules only add weight: they never decide.
    """
    from filterd.lab.examples import require

    examples = named_mail(config, profile, ham, spam, corpus).in_order()
    require(examples, LEAST, "suggesting rules")

    from filterd.lab import folds, suggest

    (fold,) = folds.hold_out(examples, HELD_OUT, seed)
    text, tried = suggest.suggest(examples, fold, progress)
    if not tried.rules:
        raise FilterdError("no terms set the spam apart surely enough for a rule; try more mail")
    if as_json:
        held_out = [examples[at].name or examples[at].message.identity() for at in fold.test]
        print(json.dumps(_as_json(tried) | {"yaml": text, "held_out": held_out}))
    else:
        typer.echo(text.encode(), nl=False)  # a rules file is UTF-8, whatever the locale


def _in_force(mail: Mail) -> list[Path]:
    from filterd.rules.syntax import shipped_rules

    return [*shipped_rules(), *mail.config.rules]


def _try(paths: Sequence[Path], mail: Mail, shown: int) -> Tryout:
    from filterd.lab.tryout import try_rules
    from filterd.yamlfile import read_yaml

    return try_rules([read_yaml(path) for path in paths], mail.stream(), shown)


def _idle(path: Path, mail: Mail) -> str:
    listed = path.resolve() in {each.resolve() for each in _in_force(mail)}
    return "" if listed else "; to use it, list it under `rules:` in the config"


def _then(rule: Rule) -> str:
    return rule.decides or (f"{rule.weight:+g}" if rule.when else "off")


def _harm(result: RuleResult, hits: Hits) -> str:
    if result.favours_ham:
        return f"would help {hits.spam:,} spam through" if hits.spam else ""
    return f"would harm {count(hits.ham, 'good message')}" if hits.ham else ""


def _show(result: RuleResult, tried: Tryout) -> None:
    def figures(hits: Hits) -> str:
        spam, ham = hits.spam / (tried.spam or 1), hits.ham / (tried.ham or 1)
        return f"{hits.spam:,} spam ({spam:.1%}), {hits.ham:,} ham ({ham:.2%})"

    harm = _harm(result, result.hits)
    print(f"\n{result.rule.name} (then: {_then(result.rule)}): {figures(result.hits)}", end="")
    print(f"; {harm}" if harm else "")
    for line, text, hits in result.clauses:
        print(f"  line {line}: {printable(text, 200)}\n    {figures(hits)}")
        for label, samples in (("spam", hits.spam_examples), ("ham", hits.ham_examples)):
            for each in samples:
                notes = "  (probable)" * each.weak + f"  [{each.name}]" * bool(each.name)
                about = f"{printable(each.sender, 40)}  {printable(each.subject, 60)}"
                print(f"    {label:4}  {about}{printable(notes)}")


def _as_json(tried: Tryout) -> dict[str, Any]:
    def figures(hits: Hits) -> dict[str, Any]:
        return {
            "spam": hits.spam,
            "ham": hits.ham,
            "precision": hits.precision,
            "recall": hits.spam / tried.spam if tried.spam else None,
            "spam_examples": [each._asdict() for each in hits.spam_examples],
            "ham_examples": [each._asdict() for each in hits.ham_examples],
        }

    rules = [
        {
            "name": rule.name,
            "description": rule.description,
            "then": rule.decides or (rule.weight if rule.when else "off"),
            "source": rule.source,
            **figures(hits),
            "clauses": [{"line": it.line, "text": it.text, **figures(it.hits)} for it in clauses],
        }
        for rule, hits, clauses in tried.rules
    ]
    return {"spam": tried.spam, "ham": tried.ham, "rules": rules}
