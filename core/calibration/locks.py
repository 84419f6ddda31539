"""What each τ buys for applicants who refuse to change one feature. Such a feature is called a lock."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from core.calibration.aiming import stricter_tau
from core.calibration.curve import LockTrial, Point, Tally, Trial, choose, tally
from core.calibration.study import Study

if TYPE_CHECKING:
    from core.calibration.validation import Validation

# Among the tallies of one τ, the key of the locks that no advice changed.
UNUSED = ""


@dataclass
class LockStudy:
    """Goes down the τ of a finished `study` again, with each lock frozen. It is plain data like the study.

    Advice that does not change a feature stays as it is when the feature is frozen, so only the rest is
    searched again. A lock's bound is the least of three: with no lock, with that lock for everyone, and with
    each applicant freezing the costliest change that they can do without, as people who say no do.

    Each of the three is a bound of its own, so a lock that leaves only a few applicants with advice bears a
    low promise. With a `target`, only the τ that could promise it are tried, until every lock reaches it.
    `tallies` has an entry for each τ that is done.
    """

    study: Study
    locks: Sequence[str]
    taus: list[float] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)
    trials: list[LockTrial] = field(default_factory=list)
    tallies: list[dict[str, Tally | None]] = field(default_factory=list)

    def begin_next_tau(self, validation: "Validation", target: float | None = None) -> bool:
        """Begin the next τ, and return whether there is one."""
        useful = [
            point.tau
            for point in self.study.whole_points(validation)
            if point.validity_lower_bound >= (target or 0) and point.validity_lower_bound
        ]
        is_settled = all(self._is_settled(own, target) for own in self.points(validation).values())
        if len(self.taus) >= len(useful) or is_settled:
            return False
        self.taus.append(useful[len(self.taus)])
        self.waiting = validation.by_fold(self._free_trials())
        if not self.waiting:
            self.tallies.append({UNUSED: None})
        return True

    def spare_tau(self, validation: "Validation", target: float) -> float | None:
        """Return a smaller τ for the study to try, if a lock falls short at the last one that it has.

        A study that aims at one promise stops at a τ that only just bears it, and a lock often needs more.
        """
        if not self.taus or self.taus[-1] > min(self.study.taus) or len(self.taus) > 1:
            return None
        is_settled = all(self._is_settled(own, target) for own in self.points(validation).values())
        return None if is_settled else stricter_tau(self.taus[-1])

    def advance(self, validation: "Validation", numbers: Sequence[int]) -> Sequence[int]:
        """Search for the first of those who are waiting, and give back their numbers."""
        free = self._free_trials()
        found = {
            number: LockTrial(free[number], dict.fromkeys(n for n in free[number].levers if n in self.locks))
            for number in numbers
        }
        for name in self.locks:
            users = [number for number in numbers if name in found[number].without]
            for trial in self._run(validation, users, name):
                found[trial.applicant].without[name] = trial
        self.trials += found.values()
        self.waiting = self.waiting[len(numbers) :]
        if not self.waiting:
            if self.tallies:
                # Only the latest trials are used again, so the others need not be stored.
                self.tallies[-1] = {
                    name: own and own._replace(trials=()) for name, own in self.tallies[-1].items()
                }
            self.tallies.append(self._tally(validation))
            self.trials = []
        return numbers

    def points(self, validation: "Validation") -> dict[str, list[Point]]:
        """Return, for each lock, a point for each τ that somebody reached without that feature."""
        most = {point.tau: point.validity_lower_bound for point in self.study.whole_points(validation)}
        found: dict[str, list[Point]] = {}
        for name in self.locks:
            tallies = {own.tau: own for each in self.tallies if (own := each.get(name, each[UNUSED]))}
            found[name] = [
                replace(point, validity_lower_bound=min(point.validity_lower_bound, most[point.tau]))
                for point in self.study.curve_of(list(tallies.values()), self.study.applicants, validation)
            ]
        return found

    def _free_trials(self) -> dict[int, Trial]:
        """Return the study's trials at the present τ, for the applicants of its uniform sample."""
        trials = next(own.trials for own in self.study.tallies if own.tau == self.taus[-1])
        return {each.applicant: each for each in trials if each.applicant < self.study.applicants}

    def _run(self, validation: "Validation", numbers: Sequence[int], lock: str) -> list[Trial]:
        """Return the trials with a lock frozen. Those of the last τ spare searches, as in `Study.begin`."""
        tau, kept = self.taus[-1], list[Trial]()
        if self.tallies and lock in self.tallies[-1]:
            last = self.tallies[-1][lock]
            earlier = {each.applicant: each for each in last.trials} if last else {}
            kept = [earlier[number] for number in numbers if number in earlier and earlier[number].risk < tau]
            numbers = [number for number in numbers if number in earlier and earlier[number].risk >= tau]
        return kept + validation.run({number: self.study.rows[number] for number in numbers}, tau, lock)

    def _is_settled(self, points: Sequence[Point], target: float | None) -> bool:
        """Return whether a lock needs no smaller τ: it reaches the target, or leaves nobody with advice."""
        if not self.taus or target is None:
            return False
        return bool(choose(points, target)) or len(points) < len(self.taus)

    def _tally(self, validation: "Validation") -> dict[str, Tally | None]:
        def of(trials: Iterable[Trial | None]) -> Tally | None:
            robust = [trial for trial in trials if trial]
            return tally(self.taus[-1], robust, validation.weights, validation.advisers) if robust else None

        costliest = of(next(filter(None, own.without.values()), own.free) for own in self.trials)
        most = costliest.bound if costliest else 1
        used = dict.fromkeys([UNUSED, *(name for own in self.trials for name in own.without)])
        found = {name: of(own.without.get(name, own.free) for own in self.trials) for name in used}
        return {name: own and own._replace(bound=min(own.bound, most)) for name, own in found.items()}
