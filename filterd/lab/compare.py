"""filterd, its rules alone and the textbook learners, on the same folds.

Terms, weights and settings are all chosen on a fold's training mail alone.
"""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, Normalizer
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from filterd.lab.evaluate import Settings, on_folds, scored
from filterd.lab.examples import Progress
from filterd.lab.folds import Fold, labels
from filterd.lab.measures import Measures, Outcome, measure
from filterd.lab.replay import Example, scratch
from filterd.lab.terms import Matrix, best, count_terms, document_frequency, information_gain

SEARCHED = 500  # of each label: a grid is searched on a sample, and only its best fits them all
WEIGHTS = {
    "binary": Binarizer(),
    "tf": FunctionTransformer(),
    "tf-idf": TfidfTransformer(norm=None),
}
SELECTORS = {"df": document_frequency, "ig": information_gain}

_UNIT = Normalizer()
_DENSE = FunctionTransformer(lambda rows: rows.toarray())
_C: dict[str, list[float]] = {"C": [1, 10]}
# Name: the steps of a pipeline, and the grid that is searched for its last step.
LEARNERS: dict[str, tuple[list[Any], dict[str, list[float]]]] = {
    "naive Bayes": ([MultinomialNB(alpha=0.1)], {}),
    "SVM, linear": ([_UNIT, LinearSVC()], {"C": [0.1, 1, 10]}),
    "SVM, polynomial": ([_UNIT, SVC(kernel="poly", gamma=1, coef0=1)], _C | {"degree": [2, 3]}),
    "SVM, RBF": ([_UNIT, SVC(kernel="rbf")], _C | {"gamma": [0.3, 1]}),
    "SVM, sigmoid": ([_UNIT, SVC(kernel="sigmoid")], _C | {"gamma": [0.3, 1]}),
    "logistic regression": ([_UNIT, LogisticRegression(solver="liblinear")], {"C": [1, 10, 100]}),
    "perceptron": ([_UNIT, Perceptron()], {}),
    "LDA": ([_UNIT, _DENSE, LinearDiscriminantAnalysis("lsqr", shrinkage=0.3)], {}),
    "k nearest neighbours": ([KNeighborsClassifier(metric="cosine", weights="distance")], {}),
    "tree, Gini": ([DecisionTreeClassifier(criterion="gini", min_samples_leaf=3)], {}),
    "tree, entropy": ([DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3)], {}),
    "multilayer perceptron": (
        [_UNIT, MLPClassifier((32,), learning_rate_init=0.01, max_iter=50, n_iter_no_change=3)],
        {},
    ),
}


def compare(
    examples: Sequence[Example],
    folds: Sequence[Fold],
    settings: Settings,
    progress: Progress,
    *,
    weights: str,
    select: str,
    terms: int,
    seed: int,
) -> dict[str, Measures]:
    """Counts are summed over the folds. AUC is their mean, as each fold has a scale of its own."""
    (learned,) = on_folds(examples, folds, settings, progress).values()
    with scratch(settings.rules, settings.caution) as untaught:
        ruled = [scored(untaught, [examples[at] for at in fold.test], settings) for fold in folds]
    outcomes = {"filterd": learned, "filterd's rules alone": ruled}

    messages = progress((each.message for each in examples), "Counting terms", len(examples))
    counts, spam = count_terms(messages, headers=True)[0], labels(examples)
    chosen = [best(SELECTORS[select](counts[train], spam[train]), terms) for train, _ in folds]
    jobs = list(product(zip(folds, chosen, strict=True), LEARNERS))
    for (fold, columns), name in progress(jobs, "Other learners", len(jobs)):
        outcome = _fit_and_test(name, weights, counts[:, columns], spam, fold, seed)
        outcomes.setdefault(name, []).append(outcome)
    return {
        name: measure(Outcome.pooled(parts))._replace(
            auc=sum(measure(part).auc for part in parts) / len(parts)
        )
        for name, parts in outcomes.items()
    }


def _fit_and_test(
    name: str, weights: str, counts: Matrix, spam: NDArray[np.bool_], fold: Fold, seed: int
) -> Outcome:
    steps, grid = LEARNERS[name]
    model = clone(make_pipeline(WEIGHTS[weights], *steps))
    last, estimator = model.steps[-1]
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    if grid:
        named = {f"{last}__{key}": values for key, values in grid.items()}
        halves = _halves(spam[fold.train], seed)
        model = GridSearchCV(model, named, scoring="balanced_accuracy", cv=[halves, halves[::-1]])
    with warnings.catch_warnings(), config_context(working_memory=100):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the iterations are capped on purpose
        model.fit(counts[fold.train], spam[fold.train])
        score = _score(model, counts[fold.test])
    return Outcome(spam[fold.test], score, score > 0)


def _halves(spam: NDArray[np.bool_], seed: int) -> list[NDArray[np.intp]]:
    """Two samples that each have both labels, however rare one is."""
    shuffle = np.random.default_rng(seed).permutation
    sample = np.concatenate([shuffle(np.flatnonzero(it))[:SEARCHED] for it in (~spam, spam)])
    return [sample[::2], sample[1::2]]


def _score(model: Any, rows: Matrix) -> NDArray[np.float64]:
    """Above 0 where the model says spam."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(rows), np.float64)
    # The probabilities of naive Bayes round to 0 and 1, but their logarithms keep their order.
    bayes = isinstance(model[-1], MultinomialNB)
    ham, spam = (model.predict_log_proba if bayes else model.predict_proba)(rows).T
    return np.asarray(spam - ham, np.float64)
