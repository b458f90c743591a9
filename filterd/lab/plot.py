"""The ROC curve and the learning curves, side by side in one picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from sklearn.metrics import roc_curve

from filterd.lab.evaluate import Curve
from filterd.lab.measures import Outcome, measure

LINEAR = 0.01  # percent: axes are logarithmic above it, where good filters differ, and still show 0
_PERCENT = FuncFormatter(lambda value, _: f"{value:g}%")


def draw(curve: Curve, title: str, path: Path) -> None:
    figure = Figure((11, 5), dpi=110, layout="constrained")
    figure.suptitle(title)
    left, right = figure.subplots(1, 2)
    _roc(left, curve[max(curve)])
    _learning(right, curve)
    for axes in (left, right):
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
    figure.savefig(path)


def _roc(axes: Axes, outcome: Outcome) -> None:
    lost, caught, _ = roc_curve(outcome.spam, outcome.score)
    result = measure(outcome)
    axes.plot(
        100 * lost, 100 * caught, label=f"Any threshold (1-AUC {100 - 100 * result.auc:.4f}%)"
    )
    own = 100 - 100 * result.specificity, 100 * result.recall
    axes.plot(*own, "o", color="black", clip_on=False, label="filterd's threshold")
    axes.set_xscale("symlog", linthresh=LINEAR, linscale=0.4)
    axes.xaxis.set_major_formatter(_PERCENT)
    floor = min(own[1], 100 * caught[lost == 0].max(), 99)
    room = (100 - floor) / 20
    axes.set(title="ROC", xlabel="Ham lost", ylabel="Spam caught")
    axes.set(xlim=(-LINEAR / 5, 100), ylim=(floor - room, 100 + room))


def _learning(axes: Axes, curve: Curve) -> None:
    results = [measure(outcome) for outcome in curve.values()]
    for label, marker, shares in (
        ("Spam missed", "o", [each.recall for each in results]),
        ("Ham lost", "s", [each.specificity for each in results]),
        ("1-AUC", "^", [each.auc for each in results]),
    ):
        axes.plot(list(curve), 100 - 100 * np.array(shares), marker=marker, label=label)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if max(curve) < 20 * min(curve):
        axes.set_xticks(list(curve)[::-2])
        axes.minorticks_off()
    axes.set_yscale("symlog", linthresh=LINEAR, linscale=0.4)
    axes.set(title="Learning", xlabel="Messages learned", ylim=(-LINEAR / 5, 150))
