"""The commands that measure: evaluate and compare. Neither changes what filterd has learned."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from filterd.cli.common import ConfigOption, JsonOption, ProfileOption, progress
from filterd.cli.mail import (
    CorpusOption,
    HamOption,
    Mail,
    SeedOption,
    SpamOption,
    named_mail,
    print_table,
)
from filterd.text import printable

if TYPE_CHECKING:
    from filterd.lab.evaluate import Settings
    from filterd.lab.measures import Measures

LEAST = 10  # of each label
PICTURES = (".png", ".svg", ".pdf")


def evaluate(
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Test by stratified k-fold instead.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Or test on this share of the mail, from 0.1 to 0.9."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw ROC and learning curves, as .png, .svg or .pdf."),
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Measure filterd, with your rules, on labelled mail.

    A throw-away model scores each message and then learns it, in order.
    """
    if folds and holdout is not None:
        raise typer.BadParameter("give --folds or --holdout, but not both")
    if holdout is not None and not 0.1 <= holdout <= 0.9:
        raise typer.BadParameter("--holdout takes a share from 0.1 to 0.9, such as 0.3")
    if plot and plot.suffix.lower() not in PICTURES:
        raise typer.BadParameter(f"--plot takes a file name that ends in {' or '.join(PICTURES)}")
    if plot and not plot.parent.is_dir():
        raise typer.BadParameter(f"--plot: there is no folder {printable(str(plot.parent))}")
    from filterd.lab.examples import require

    mail = named_mail(config, profile, ham, spam, corpus)
    examples = mail.in_order()
    require(examples, max(LEAST, folds or 0), "evaluating")

    from filterd.lab.evaluate import in_order, on_folds
    from filterd.lab.folds import hold_out, k_fold
    from filterd.lab.measures import Outcome, auc_interval, measure

    if folds:
        method, splits = f"{folds}-fold", k_fold(examples, folds, seed)
    elif holdout:
        method, splits = f"{holdout:.0%} held out", hold_out(examples, holdout, seed)
    else:
        method, splits = "replayed in order", []
    if splits:
        parts = on_folds(examples, splits, _settings(mail), progress, curve=bool(plot))
        curve = {count: Outcome.pooled(outcomes) for count, outcomes in parts.items()}
    else:
        curve = in_order(examples, _settings(mail), progress)
    result, (low, high) = measure(curve[max(curve)]), auc_interval(curve[max(curve)], seed)
    title = f"filterd, {method}: {result.ham:,} ham and {result.spam:,} spam"
    weak = sum(each.weak for each in examples)
    if as_json:
        extra = {"auc_interval": [low, high], "weak_labels": weak}
        print(json.dumps({"method": method} | result._asdict() | extra))
    else:
        rows = [(name, value, "") for name, value in _cells(result).items()]
        rows[-1] = (*rows[-1][:2], f"95% interval {low:.4%} to {high:.4%}")
        print(title, end="\n\n")
        print_table(rows, "<><")
        if weak:
            print(f"\n{weak:,} of the labels were inferred, not given by you; some may be wrong.")
    if plot:
        from filterd.lab.plot import draw

        draw(curve, title, plot)


def compare(
    ham: HamOption = None,
    spam: SpamOption = None,
    corpus: CorpusOption = None,
    folds: Annotated[int, typer.Option(min=2, metavar="K", help="Stratified folds.")] = 5,
    weights: Annotated[
        Literal["binary", "tf", "tf-idf"],
        typer.Option(case_sensitive=False, help="What a term in a message counts as."),
    ] = "binary",
    select: Annotated[
        Literal["df", "ig"],
        typer.Option(
            case_sensitive=False, help="Choose terms by document frequency or information gain."
        ),
    ] = "ig",
    terms: Annotated[
        int, typer.Option(min=10, max=5000, metavar="N", help="How many terms to choose.")
    ] = 1000,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    config: ConfigOption = None,
) -> None:
    """Compare filterd with the textbook learners, on the same folds. It takes minutes.

    --weights, --select and --terms apply to the other learners only.
    """
    from filterd.lab.examples import require

    mail = named_mail(config, profile, ham, spam, corpus)
    examples = mail.in_order()
    require(examples, max(LEAST, folds), "comparing")

    from filterd.lab.compare import compare
    from filterd.lab.folds import k_fold

    splits, settings = k_fold(examples, folds, seed), _settings(mail)
    results = compare(
        examples, splits, settings, progress, weights=weights, select=select, terms=terms, seed=seed
    )
    if as_json:
        chosen = {"folds": folds, "weights": weights, "select": select, "terms": terms}
        learners = [{"name": name} | each._asdict() for name, each in results.items()]
        print(json.dumps(chosen | {"learners": learners}))
        return
    ours = results["filterd"]
    print(f"{folds}-fold: {ours.ham:,} ham and {ours.spam:,} spam", end="; ")
    print(f"{weights} weights, {terms:,} terms by {select}\n")
    columns = {"Lost": "Ham lost", "Missed": "Spam missed", "Recall": "Spam recall"}
    columns |= {"Precision": "Spam precision", "F1": "F1", "WAcc 9": "Weighted accuracy, 9"}
    rows = [
        (name, *(_cells(each)[key] for key in columns.values()), f"{1 - each.auc:.3%}")
        for name, each in results.items()
    ]
    print_table([("Learner", *columns, "1-AUC"), *rows], "<>>>>>>>")


def _settings(mail: Mail) -> Settings:
    from filterd.lab.evaluate import Settings

    return Settings(mail.config.rules, mail.config.caution, mail.authserv_ids())


def _cells(result: Measures) -> dict[str, str]:
    weighted = result.weighted_accuracy.items()
    return {
        "Ham lost": f"{result.ham_lost:,}",
        "Spam missed": f"{result.spam_missed:,}",
        "Spam recall": f"{result.recall:.2%}",
        "Spam precision": "-" if result.precision is None else f"{result.precision:.2%}",
        "F1": f"{result.f1:.2%}",
        "Accuracy": f"{result.accuracy:.2%}",
        **{f"Weighted accuracy, {cost}": f"{value:.2%}" for cost, value in weighted},
        "Specificity": f"{result.specificity:.2%}",
        "AUC": f"{result.auc:.4%}",
    }
