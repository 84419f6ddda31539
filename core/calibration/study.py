"""A calibration under way. It is plain data, so it can be stored after any step and taken up elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from scipy.special import ndtri

from core.calibration.aiming import PILOT_APPLICANTS, next_pass_tau, next_pilot_tau
from core.calibration.backtest import discounted
from core.calibration.curve import FEW_APPLICANTS, Point, Tally, Trial, curve, tally
from core.calibration.grid import next_tau
from core.calibration.sample import SampleGroup
from core.features.feature import Row

if TYPE_CHECKING:
    from core.calibration.validation import Validation


@dataclass(frozen=True)
class GroupCurve:
    """What each τ buys for the sample's `applicants` with one `value` of a `column`.

    A group with too few robust answers is not `measured`. It then has no points, and no say in the τ.
    """

    column: str
    value: str
    applicants: int
    measured: bool
    points: list[Point]


@dataclass
class Study:
    """The τ that were tried on a `Sample`, whose fields come first here.

    The last of `taus` has `trials` so far, and applicants `waiting`. Each earlier one has a tally, and
    `group_tallies` has those of each group. `discount` is what a backtest takes off every bound.
    A study for one promise first tries the `pilot_taus` on a few applicants, whose tallies are the `pilot`.
    """

    rows: Sequence[Row]
    groups: Sequence[SampleGroup] = ()
    added: int = 0
    discount: float = 0.0
    taus: list[float] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    group_tallies: dict[int, list[Tally]] = field(default_factory=dict)
    pilot_taus: list[float] = field(default_factory=list)
    pilot: list[Tally] = field(default_factory=list)

    @property
    def applicants(self) -> int:
        """The size of the uniform sample, on which the figures for everyone rest."""
        return len(self.rows) - self.added

    def begin_next_tau(self, validation: "Validation", target: float | None = None) -> bool:
        """Begin the next τ, and return whether there is one. With a `target`, a pilot aims at its τ."""
        if target is None:
            tau = next_tau(self.points(validation), self.taus)
        else:
            pilot, goal = self._pilot_points(validation), float(ndtri(target)) + self.discount
            if not self.taus and (tau := next_pilot_tau(pilot, self.pilot_taus, goal)):
                self.pilot_taus.append(tau)
                self._list_waiting(validation, tau, self.pilot, min(PILOT_APPLICANTS, self.applicants))
                return True
            tau = next_pass_tau(
                pilot, self.pilot_taus, self.whole_points(validation), self.taus, target, goal
            )
        if tau:
            self.begin(validation, tau)
        return bool(tau)

    def begin(self, validation: "Validation", tau: float) -> None:
        """Begin a τ for the whole sample."""
        self.taus.append(tau)
        self._list_waiting(validation, tau, self.tallies, len(self.rows))

    def advance(self, validation: "Validation", numbers: Sequence[int]) -> Sequence[int]:
        """Search for the first of those who are waiting, and give back their numbers."""
        tau = (self.taus or self.pilot_taus)[-1]
        self.trials += validation.run({number: self.rows[number] for number in numbers}, tau)
        self.waiting = self.waiting[len(numbers) :]
        self._tally_if_done(validation)
        return numbers

    def points(self, validation: "Validation") -> list[Point]:
        """Return a point for each τ that somebody reached, from the largest τ to the smallest.

        A pilot's point can bear only a lower promise than the whole sample bore at any smaller τ, and none
        where there are groups.
        """
        whole = self.whole_points(validation)
        points = list(whole)
        for point in self._pilot_points(validation):
            if point.tau not in self.taus:
                most = min((own.validity_lower_bound for own in whole if own.tau < point.tau), default=0)
                bound = 0 if self.groups else min(point.validity_lower_bound, most)
                points.append(replace(point, validity_lower_bound=bound))
        return sorted(points, key=lambda point: -point.tau)

    def whole_points(self, validation: "Validation") -> list[Point]:
        """Return the points of the whole sample. Their bounds hold in every measured group too."""
        approvable = max((point.robust_share for point in self._pilot_points(validation)), default=0)
        points = self.curve_of(self.tallies, self.applicants, validation, approvable * self.applicants)
        for group in self.group_curves(validation):
            if group.measured:
                own = {point.tau: point.validity_lower_bound for point in group.points}
                points = [
                    replace(
                        point, validity_lower_bound=min(point.validity_lower_bound, own.get(point.tau, 0))
                    )
                    for point in points
                ]
        return points

    def group_curves(self, validation: "Validation") -> list[GroupCurve]:
        """Return each group's own points. Whether it is measured is settled by the whole sample's first τ."""
        curves = []
        for index, (column, value, members) in enumerate(self.groups):
            points = self.curve_of(self.group_tallies.get(index, []), len(members), validation)
            curves.append(GroupCurve(column, value, len(members), bool(points), points))
        return curves

    def curve_of(
        self, tallies: Sequence[Tally], applicants: int, validation: "Validation", approvable: float = 0
    ) -> list[Point]:
        """Return the points of some tallies, with the backtest's discount taken off their bounds."""
        return [
            replace(point, validity_lower_bound=discounted(point.validity_lower_bound, self.discount))
            for point in curve(tallies, applicants, validation.weights, approvable)
        ]

    def _pilot_points(self, validation: "Validation") -> list[Point]:
        return self.curve_of(self.pilot, min(PILOT_APPLICANTS, self.applicants), validation)

    def _list_waiting(
        self, validation: "Validation", tau: float, tallies: Sequence[Tally], count: int
    ) -> None:
        """List who of the first `count` applicants has to be searched at a τ.

        Whoever missed the next larger τ misses this one too. Whoever's advice for it is already safe enough
        keeps that advice, since nothing cheaper can be.
        """
        larger = min((own for own in tallies if own.tau > tau), default=None)
        self.trials = [trial for trial in larger.trials if trial.risk < tau] if larger else []
        numbers = {*larger.robust, *(each.applicant for each in larger.trials)} if larger else range(count)
        self.waiting = validation.by_fold(set(numbers).difference(each.applicant for each in self.trials))
        self._tally_if_done(validation)

    def _tally_if_done(self, validation: "Validation") -> None:
        if self.waiting:
            return
        trials, self.trials = self.trials, []
        terms = validation.weights, validation.advisers
        if not self.taus:
            self.pilot += [tally(self.pilot_taus[-1], trials, *terms)] if trials else []
            return
        if uniform := [each for each in trials if each.applicant < self.applicants]:
            self.tallies.append(tally(self.taus[-1], uniform, *terms)._replace(trials=trials))
        for index, group in enumerate(self.groups):
            members = set(group.members)
            own = [each for each in trials if each.applicant in members]
            is_large = len(self.taus) == 1 and len(own) >= FEW_APPLICANTS
            if own and (is_large or index in self.group_tallies):
                counted = tally(self.taus[-1], own, *terms)._replace(trials=())
                self.group_tallies.setdefault(index, []).append(counted)


def calibrate(validation: "Validation", rows: Sequence[Row], target: float | None = None) -> list[Point]:
    """Run a whole study at once, and return its points."""
    study = Study(rows)
    while study.begin_next_tau(validation, target):
        study.advance(validation, study.waiting)
    return study.points(validation)
