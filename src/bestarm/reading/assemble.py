"""Build one test's tally from its groups, and say what was left out."""

from dataclasses import dataclass, replace

import numpy as np

from bestarm.core.arms import MAX_ARMS
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.tally import Cells, Tally
from bestarm.core.wording import listing, plural
from bestarm.reading import running_totals
from bestarm.reading import vocabulary as v
from bestarm.reading.blanks import Groups, blank_is_zero, holds_yes_no
from bestarm.reading.labels import Labels, too_many_arms
from bestarm.reading.layout import Layout
from bestarm.reading.measures import Measures, suffix
from bestarm.reading.options import Options, Reading, Units


@dataclass(frozen=True)
class Assembler:
    layout: Layout
    options: Options
    labels: dict[str, Labels]
    notes: tuple[str, ...]
    measures: Measures

    def reading(self, groups: Groups) -> Reading:
        layout, notes = self.layout, [self._summary(groups), *self.notes]
        units = None
        if layout.unit:
            groups, units = self._without_mixed(groups, layout.unit)
        is_rate = "mean" not in layout.measures
        if layout.per_visitor:
            is_rate = not self.options.value and holds_yes_no(groups)
            groups = self._with_blanks_settled(groups, is_rate, notes)
        tally, segments = self._tally(groups, is_rate, notes)
        if layout.per_visitor:
            self._refuse_totals(tally)
        else:
            rows = groups["rows"][groups["visitors"] > 0].sum()
            cells = sum(np.count_nonzero(own.visitors) for own in segments.values() or [tally])
            if rows > cells * (2 if "count" in layout.measures else 1):
                notes.append(
                    "Added up rows that share an arm" + " and a period" * bool(layout.time) + "."
                )
            if self._is_cumulative(tally):
                if self.measures.extras or segments:
                    raise InputError(
                        "Running totals allow one metric and no segments. Analyze each apart, or with --by."
                    )
                notes.append("Read the figures as running totals.")
                tally = running_totals.per_period(tally)
        values = None
        if self.options.keep_values and layout.per_visitor:
            code = {name: at for at, name in enumerate(self.labels["arm"].names)}
            own = {arm: groups["arm"] == code[arm] for arm in tally.arms}
            values = {
                arm: np.sort(groups["lowest"][at].repeat(groups["visitors"][at]))
                for arm, at in own.items()
            }
        by_segment = (layout.segment, segments) if layout.segment else None
        return Reading(
            tally,
            tuple(notes),
            units,
            values,
            None,
            self.measures.metrics,
            self.measures.covariates,
            by_segment,
        )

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
        if not blank_is_zero(groups, 0, name, is_rate, self.options.blank):
            notes.append(f"Left out {plural(count, 'visitor')} with a blank {name}.")
            return groups
        notes.append(f"Counted {plural(count, 'blank')} in {name} as {'no' if is_rate else 0}.")
        zeros = {key: part[blanks > 0] for key, part in groups.items()}
        zeros |= dict.fromkeys(("total", "squares", "lowest", "highest"), 0.0 * zeros["blanks"])
        zeros["visitors"] = zeros["blanks"]
        return {key: np.concatenate([part, zeros[key]]) for key, part in groups.items()}

    def _tally(
        self, groups: Groups, is_rate: bool, notes: list[str]
    ) -> tuple[Tally, dict[str, Tally]]:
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
        measures, extras = self.layout.measures, self.measures.extras.values()
        outcome = next(
            measures[p] for p in ("outcome", "conversions", "rate", "mean") if p in measures
        )
        cells, shape = self._cells(groups).select(seen), (len(periods), len(codes))
        tally = Tally(
            tuple(names[code] for code in codes),
            periods,
            cells.combine(target, shape),
            (outcome, *(extra.name for extra in extras)),
            (is_rate, *(extra.is_rate for extra in extras)),
        )
        segments = {}
        if "segment" in groups:
            segment, labels = groups["segment"][seen], [*self.labels["segment"].names, "(blank)"]
            for code in sorted(set(segment.tolist()), key=lambda code: code % len(labels)):
                own = segment == code
                segments[labels[code]] = replace(
                    tally, cells=cells.select(own).combine(target[own], shape)
                )
        return tally, segments

    def _cells(self, groups: Groups) -> Cells:
        visitors, count = groups["visitors"].astype(np.float64), 1 + len(self.measures.extras)

        def stacked(name: str, unknown: float = 0.0) -> Floats:
            found = np.full((len(visitors), count), unknown)
            for at in range(count):
                found[:, at] = groups.get(name + suffix(at), unknown)
            return found

        comoments = np.full((len(visitors), count, count), np.nan)
        comoments[:, range(count), range(count)] = stacked("squares")
        for i, j in self.measures.pairs:
            comoments[:, i, j] = comoments[:, j, i] = groups[f"cross{i}_{j}"]
        return Cells(
            visitors,
            stacked("total"),
            comoments,
            stacked("lowest", np.inf),
            stacked("highest", -np.inf),
        )

    def _refuse_totals(self, tally: Tally) -> None:
        few = tally.visitors.max() <= (2 if self.layout.unused else 1)
        if few and not (self.options.value or self.layout.unit or tally.is_rate):
            raise InputError(
                f"Each arm has so few rows{' a period' * bool(self.layout.time)} that {tally.columns[0]} "
                "looks like a total, but no column counts the visitors. Name it with --visitors "
                "COL, or pass --value COL if each row is one observation."
            )

    def _is_cumulative(self, tally: Tally) -> bool:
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
        return bool(cumulative)
