"""Build one test's tally from its groups, and say what was left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bestarm.arrays import divide
from bestarm.errors import InputError
from bestarm.reading import running_totals
from bestarm.reading import vocabulary as v
from bestarm.reading.labels import Labels, too_many_arms
from bestarm.reading.layout import Layout
from bestarm.reading.options import Options, Reading, Units
from bestarm.tally import MAX_ARMS, Cells, Tally
from bestarm.wording import listing, plural

Groups = dict[str, NDArray[Any]]


def holds_yes_no(groups: Groups) -> bool:
    """Values between 0 and 1 have the spread of a rate only if each is 0 or 1."""
    n, total = groups["visitors"], groups["total"]
    if groups["lowest"].min() < 0 or groups["highest"].max() > 1 or (total % 1).any():
        return False
    return bool(np.allclose(groups["squares"], total * divide(n - total, n), rtol=1e-9, atol=1e-9))


@dataclass(frozen=True)
class Assembler:
    layout: Layout
    options: Options
    labels: dict[str, Labels]
    notes: tuple[str, ...]

    def reading(self, groups: Groups) -> Reading:
        layout, notes = self.layout, [self._summary(groups), *self.notes]
        units = None
        if layout.unit:
            groups, units = self._without_mixed(groups, layout.unit)
        is_rate = "mean" not in layout.measures
        if layout.per_visitor:
            is_rate = not self.options.value and holds_yes_no(groups)
            groups = self._with_blanks_settled(groups, is_rate, notes)
        tally = self._tally(groups, is_rate, notes)
        if layout.per_visitor:
            self._refuse_totals(tally)
        else:
            rows = groups["rows"][groups["visitors"] > 0].sum()
            if rows > np.count_nonzero(tally.visitors) * (2 if "count" in layout.measures else 1):
                notes.append(
                    "Added up rows that share an arm" + " and a period" * bool(layout.time) + "."
                )
            tally = self._without_running_totals(tally, notes)
        values = None
        if self.options.keep_values and layout.per_visitor:
            code = {name: at for at, name in enumerate(self.labels["arm"].names)}
            own = {arm: groups["arm"] == code[arm] for arm in tally.arms}
            values = {
                arm: np.sort(groups["lowest"][at].repeat(groups["visitors"][at]))
                for arm, at in own.items()
            }
        return Reading(tally, tuple(notes), units, values)

    def _summary(self, groups: Groups) -> str:
        layout = self.layout
        parts = {"arms": layout.arm, **layout.measures, "periods": layout.time, "IDs": layout.unit}
        chosen = [f"{part} from {name}" for part, name in parts.items() if name]
        unused = [f"not analyzed: {listing(layout.unused)}"] if layout.unused else []
        shape = "of visitors" if layout.per_visitor else "of totals"
        return "; ".join([f"{plural(groups['rows'].sum(), 'row')} {shape}", *chosen, *unused]) + "."

    def _without_mixed(self, groups: Groups, column: str) -> tuple[Groups, Units]:
        mixed = groups.get("mixed", np.zeros(len(groups["arm"]), dtype=bool))
        everyone, left_out = int(groups["units"].sum()), int(groups["units"][mixed].sum())
        if 2 * left_out > everyone:
            raise InputError(
                f"{left_out:,} of {everyone:,} values of {column} appear in several arms. If each "
                "arm numbers its own visitors, pass --unit none; else name the ID with --unit COL."
            )
        units = Units(column, everyone - left_out, int(groups["rows"].sum()) - everyone, left_out)
        return {name: part[~mixed] for name, part in groups.items()}, units

    def _with_blanks_settled(self, groups: Groups, is_rate: bool, notes: list[str]) -> Groups:
        blanks, name = groups["blanks"], self.layout.measures["outcome"]
        if not (count := blanks.sum()):
            return groups
        if not groups["visitors"].any() and self.options.blank != "zero":
            raise InputError(
                f"The column {name} is empty. Name the outcome with --conversions or --value."
            )
        share, has_zeros = count / groups["units"].sum(), groups["lowest"].min() <= 0
        if self.options.blank:
            as_zero = self.options.blank == "zero"
        elif is_rate or share <= (0.3 if has_zeros else 0.05):
            as_zero = is_rate and not has_zeros  # only those who converted are marked
        else:
            raise InputError(
                f"{name} is blank for {share:.0%} of visitors, which could mean zero or unknown. "
                "Pass --blank zero to count them as 0, or --blank skip to leave them out."
            )
        if not as_zero:
            notes.append(f"Left out {plural(count, 'visitor')} with a blank {name}.")
            return groups
        notes.append(f"Counted {plural(count, 'blank')} in {name} as {'no' if is_rate else 0}.")
        zeros = {key: part[blanks > 0] for key, part in groups.items()}
        zeros |= dict.fromkeys(("total", "squares", "lowest", "highest"), 0.0 * zeros["blanks"])
        zeros["visitors"] = zeros["blanks"]
        return {key: np.concatenate([part, zeros[key]]) for key, part in groups.items()}

    def _tally(self, groups: Groups, is_rate: bool, notes: list[str]) -> Tally:
        names, visitors = self.labels["arm"].names, groups["visitors"].astype(np.float64)
        seen = visitors > 0
        codes = dict.fromkeys(groups["arm"][seen].tolist())
        if unseen := [
            names[arm] for arm in dict.fromkeys(groups["arm"].tolist()) if arm not in codes
        ]:
            notes.append(f"Left out {listing(unseen)}, with no visitors.")
        if len(codes) > MAX_ARMS:
            raise too_many_arms(self.layout.arm, len(codes))
        if len(codes) < (1 if self.options.is_past else 2):
            found = f"only one arm, {names[next(iter(codes))]}" if codes else "no arm with visitors"
            raise InputError(
                f"The column {self.layout.arm} has {found}; a test needs at least two. "
                "Export all arms, or name another column with --arm COL."
            )
        position = {code: at for at, code in enumerate(codes)}
        target = np.array([position[arm] for arm in groups["arm"][seen].tolist()])
        periods: tuple[str, ...] = ("1",)
        if "period" in groups:
            used, period = np.unique(groups["period"][seen], return_inverse=True)
            periods = tuple(self.labels["period"].names[at] for at in used)
            target += period * len(codes)
        cells = Cells.of_one_column(visitors, groups["total"], groups["squares"])
        if "lowest" in groups:
            cells = cells._replace(
                lowest=groups["lowest"][:, None], highest=groups["highest"][:, None]
            )
        measures = self.layout.measures
        outcome = next(
            measures[p] for p in ("outcome", "conversions", "rate", "mean") if p in measures
        )
        cells = cells.select(seen).combine(target, (len(periods), len(codes)))
        return Tally(tuple(names[code] for code in codes), periods, cells, (outcome,), (is_rate,))

    def _refuse_totals(self, tally: Tally) -> None:
        few = tally.visitors.max() <= (2 if self.layout.unused else 1)
        if few and not (self.options.value or self.layout.unit or tally.is_rate):
            raise InputError(
                f"Each arm has so few rows{' a period' * bool(self.layout.time)} that {tally.columns[0]} "
                "looks like a total, but no column counts the visitors. Name it with --visitors "
                "COL, or pass --value COL if each row is one observation."
            )

    def _without_running_totals(self, tally: Tally, notes: list[str]) -> Tally:
        cumulative = self.options.cumulative
        if cumulative and not self.layout.time:
            raise InputError("Running totals need a time column. Name it with --time COL.")
        if cumulative is None and len(tally.periods) > 1:
            cumulative = all(v.mentions(name, v.RUNNING) for name in self.layout.measures.values())
            if not cumulative and running_totals.look_cumulative(tally):
                raise InputError(
                    f"{listing(self.layout.measures.values())} only grow over {self.layout.time}, "
                    "so they may be running totals, and adding those up names false winners. Pass "
                    "--cumulative if they are, or --no-cumulative if each row is one period's own."
                )
        if cumulative:
            notes.append("Read the figures as running totals.")
            return running_totals.per_period(tally)
        return tally
