"""Hierarchical kernel learning: an interaction enters only after all its parents.

A first fit holds every term at once, through elementary symmetric polynomials, so an input
shows its worth even if it acts only in interactions. Terms then get a variance of their own,
in a set that grows by score tests on its children and sheds the leaves that explain nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TypeAlias

import numpy as np

from skdoe.kernels.anova import AnovaKernel, Term
from skdoe.surrogates.anova.family import AnovaFamily, typical_variances
from skdoe.surrogates.gp.likelihood import Estimate, Likelihood
from skdoe.surrogates.gp.observations import Observations
from skdoe.surrogates.gp.search import look_closer, on_subsets, with_all_decades
from skdoe.utils.typing import Array

_ENTRY_DOF = 0.1  # that a term needs, in the fit of them all, to be among the first chosen
_ENTRY_GAIN, _EXIT_LOSS = 4.0, 1.5  # in log likelihood, to be added later or to be dropped
_PICK_COST = 1.5
_MAX_TERMS = 300
_MAX_ADDED = 10  # a round; correlated candidates would all claim the same residual
_MAX_CANDIDATES = 1000


TermsFit: TypeAlias = Estimate[AnovaFamily]


def merit(fit: TermsFit) -> float:
    """Return the log evidence, less the cost of having picked the interactions among many."""
    return fit.log_evidence - _PICK_COST * sum(len(term) > 1 for term in fit.family.terms or ())


def _squared_error(fit: TermsFit) -> float:
    """Return the mean square of the leave-one-out residuals."""
    return float(np.mean((fit.gls.alpha / fit.precision_diagonal) ** 2))


def explore(plain: AnovaFamily, names: Sequence[str], data: Observations) -> list[TermsFit]:
    """Return fits of all the terms with each of the kernels ``names``, then of chosen terms."""
    first = look_closer(Likelihood(plain, data).maximize({"rates": 0.0, "nugget": 0.0}))
    fits = [with_all_decades(first, plain.margins.skews)]
    fits += [_with_kernel(fits[0], name) for name in names[1:]]
    if "gaussian" in names:  # a second start, from the other end: short scales and no noise
        k = names.index("gaussian")
        other = fits[k].likelihood.maximize({"rates": 1.5, "nugget": -8.0}, rival=fits[k].loss)
        fits[k] = best_of([fits[k], other])
    if len(plain.margins.kept) == 1:
        return fits
    chosen = select_terms(best_of(fits))
    others = [_with_kernel(chosen, name) for name in names[:2] if name != chosen.family.name]
    if others and best_of([chosen, *others]) is not chosen:
        others.append(select_terms(best_of(others)))
    return _with_chosen(fits, [chosen, *others])


def explore_on_subsets(
    plain: AnovaFamily, names: Sequence[str], data: Observations, rng: np.random.Generator
) -> list[TermsFit]:
    """Do as :func:`explore`, starting on some of the rows if they are many."""
    fits = on_subsets(partial(explore, plain, names), data, rng)
    best = best_of(fits)
    # All the rows may support terms that a subset could not.
    was_refined = best.data is not data
    if was_refined and len(plain.margins.kept) > 1 and (chosen := select_terms(best)) is not best:
        return _with_chosen(fits, [chosen])
    return fits


def _with_chosen(fits: list[TermsFit], chosen: list[TermsFit]) -> list[TermsFit]:
    """Picking terms flatters leave-one-out errors, so only fits that merit it join a blend."""
    return fits + [fit for fit in chosen if merit(fit) > merit(best_of(fits))]


def is_better_refitted(fit: TermsFit, max_order: int, lack_of_fit: float) -> bool:
    """Return whether a fit without the higher orders clearly beats ``fit`` cut to ``max_order``.

    The cut is the best that can be done for independent inputs. Among dependent ones a high
    order can stand in for a low one, and cutting it then loses what a new fit would keep.
    """
    bar = 0.4 * (_squared_error(fit) + lack_of_fit)
    if max_order >= fit.family.max_order or bar < _squared_error(fit):
        return False
    start = {name: fit.parameters[name] for name in ("rates", "warps", "shares")}
    family = replace(fit.family, max_order=max_order, terms=None)
    return _squared_error(Likelihood(family, fit.data).maximize(start | {"nugget": -5.0})) < bar


def best_of(fits: Iterable[TermsFit]) -> TermsFit:
    """Return the fit of most merit."""
    return max(fits, key=merit)


def _with_kernel(fit: TermsFit, name: str) -> TermsFit:
    start, data = dict(fit.parameters), fit.data
    start["rates"] = start["rates"] + (0.4 if name == "gaussian" else -0.4)
    start["nugget"] = np.maximum(start["nugget"], -14.0)
    return Likelihood(replace(fit.family, name=name), data).maximize(start, rival=fit.loss + 10)


def select_terms(best: TermsFit) -> TermsFit:
    """Revise the set of terms for as long as the merit grows."""

    def refit(own: dict[Term, float]) -> TermsFit:
        terms = in_order(own)
        start = {**best.parameters, "own": [own[term] for term in terms]}
        family = replace(best.family, terms=tuple(terms))
        return Likelihood(family, best.data).maximize(start, 0.3)

    if best.family.terms is None:
        best = refit(
            dict.fromkeys(leading_terms(best, best.family.max_order, _ENTRY_DOF, _MAX_TERMS), 0.0)
        )
    boldness = 0.6
    for _ in range(8):
        own = _revise(best, boldness)
        if boldness < 0.1 or own.keys() == set(best.family.terms or ()):
            break
        trial = refit(own)
        if merit(trial) > merit(best) - 1:
            best = trial
        else:  # terms that each could go alone may not go together
            boldness /= 2.5
    return best


def leading_terms(fit: TermsFit, max_order: int, least: float, most: int) -> list[Term]:
    """Return up to about ``most`` terms with ``least`` degrees of freedom, and their ancestors."""
    if fit.family.terms is not None:
        return [term for term in fit.family.terms if len(term) <= max_order]
    if fit.family.max_order == 0:
        return []
    kernel = fit.family.kernel(fit.parameters)
    by_order = kernel.weights * np.maximum(*_scores(fit, kernel)[:2])
    # A term is searched for its descendants' sake, even if it explains nothing itself.
    depth = int((np.cumsum(by_order[::-1]) >= least).sum())
    dofs: dict[Term, float] = {}
    for order in range(1, min(max_order, max(depth, 1)) + 1):
        candidates = [term for term in _children(dofs, fit, order) if len(term) == order]
        candidates = candidates if order <= 2 else candidates[:most]
        if candidates:
            own = kernel.restricted_to(candidates, typical_variances(fit.parameters, candidates))
            dofs |= zip(candidates, own.weights * np.maximum(*_scores(fit, own)[:2]), strict=True)
    least = min(least, max(dofs.values(), default=0))
    terms: set[Term] = set()
    for term in sorted(dofs, key=lambda term: (len(term) > 1, -dofs[term])):
        if dofs[term] >= least and (len(terms) < most or len(term) == 1):
            terms |= _with_ancestors([term])
    return in_order(terms)


def in_order(terms: Iterable[Term]) -> list[Term]:
    """Return ``terms`` sorted by order, then by position."""
    return sorted(terms, key=lambda term: (len(term), term))


def _revise(fit: TermsFit, boldness: float) -> dict[Term, float]:
    """Return the next set of terms, each with the logarithm of its own factor.

    At most a share ``boldness`` of the terms is dropped.
    """
    terms, parameters = list(fit.family.terms or ()), fit.parameters
    candidates, n_terms = _children(terms, fit, fit.family.max_order), len(terms)
    kernel = fit.family.kernel(parameters).restricted_to(
        terms + candidates, np.zeros(n_terms + len(candidates))
    )
    traces, squares, curvatures = _scores(fit, kernel)
    # Take P K to have equal eigenvalues. Then a change t in a term's variance raises the log
    # likelihood by [t square / (1 + t λ) - trace log(1 + t λ) / λ] / 2.
    eigenvalues = curvatures / squares
    steps = np.maximum(squares / traces - 1, 1e-12) / eigenvalues
    steps[:n_terms] = -fit.family.variances(parameters, terms)
    moves = np.maximum(steps * eigenvalues, 1e-6 - 1)
    gains = (moves * squares / (1 + moves) - traces * np.log1p(moves)) / (2 * eigenvalues)

    own = dict(zip(terms, parameters["own"], strict=True))
    cut = min(_EXIT_LOSS, np.quantile(-gains[:n_terms], boldness))
    useful = [term for term, gain in zip(terms, gains, strict=False) if -gain >= cut]
    surprises = np.log(steps[n_terms:] / typical_variances(parameters, candidates))
    for k in np.argsort(-gains[n_terms:])[: np.clip(_MAX_TERMS - n_terms, 0, _MAX_ADDED)]:
        if gains[n_terms + k] > _ENTRY_GAIN:
            own[candidates[k]] = surprises[k]
            useful.append(candidates[k])
    return {term: own[term] for term in _with_ancestors(useful)}


def _scores(fit: TermsFit, kernel: AnovaKernel) -> Array:
    """Return tr(P K), α' K α / σ² and α' K P K α / σ² for each output K of the kernel's circuit."""
    gls, count = fit.gls, len(kernel.weights)
    Z = kernel.features(fit.data.U)
    traces, images = kernel.contract(Z, gls.precision(), gls.alpha)
    traces, images = traces[-count:], images[:, -count:]
    squares = np.array([gls.alpha @ images, (gls.contrasts(images) ** 2).sum(axis=0)])
    return np.maximum([traces, *squares / fit.variance], 1e-100)


def _children(terms: Iterable[Term], fit: TermsFit, max_order: int) -> list[Term]:
    """Return the absent terms whose parents are all present, likeliest first."""
    present, shares = set(terms), fit.parameters["shares"].tolist()
    children: list[Term] = [(j,) for j in range(len(shares))]
    endings = defaultdict(list)
    for term in sorted(present):
        if len(term) < max_order:
            endings[term[:-1]].append(term[-1])
    for stem, last in endings.items():
        for pair in combinations(last, 2):
            if present.issuperset(combinations(stem + pair, len(stem) + 1)):
                children.append(stem + pair)
    children = [term for term in children if term not in present]
    children.sort(key=lambda term: (len(term) > 1, -sum(shares[j] for j in term)))
    return children[: len(shares) + _MAX_CANDIDATES]


def _with_ancestors(terms: Iterable[Term]) -> set[Term]:
    return {
        ancestor
        for term in terms
        for size in range(1, len(term) + 1)
        for ancestor in combinations(term, size)
    }
