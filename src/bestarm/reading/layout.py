"""Decide which column plays which part, or say which flag would settle it."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from bestarm.core.arms import MAX_ARMS
from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.options import Options
from bestarm.reading.reshape import is_row_number
from bestarm.reading.spelling import is_missing, rough_count
from bestarm.reading.table import Column, Table

_COUNTED_BY = v.CONVERSION | v.VALUE


@dataclass(frozen=True)
class Layout:
    """The columns to read.

    `measures` maps a part to its column. A row per visitor has only `outcome`. Rows of totals
    have `conversions` with `visitors` or `misses`; `visitors` with `rate`; `visitors`, `mean`
    and `sd` or `se`; or a yes/no `outcome` with its `count`.
    """

    arm: str
    measures: dict[str, str]
    time: str | None = None
    unit: str | None = None
    by: str | None = None
    segment: str | None = None
    unused: list[str] = field(default_factory=list)

    @property
    def per_visitor(self) -> bool:
        return list(self.measures) == ["outcome"]


def find_layout(table: Table, options: Options, reserved: Collection[str] = ()) -> Layout:
    """`reserved` columns have another use already."""
    return _Finder(table, options, reserved).layout()


class _Finder:
    """Hands out each column at most once: first those the user named, then by name and content."""

    def __init__(self, table: Table, options: Options, reserved: Collection[str]) -> None:
        self.table, self.given = table, dict[str, Column | None]()
        for part in ("arm", "visitors", "conversions", "value", "unit", "time", "by", "segment"):
            if (name := getattr(options, part)) == "none" and name not in table.columns:
                self.given[part] = None
            elif name is not None:
                self.given[part] = table.columns[table.find(name, f"--{part}")]
        named = Counter(column.name for column in self.given.values() if column)
        if twice := [name for name in named if named[name] > 1]:
            raise InputError(f"The column {twice[0]} is given for two flags. Give each its own.")
        if self.given.get("conversions") and self.given.get("value"):
            raise InputError("Both --conversions and --value name the outcome. Give one of them.")
        self.free = [c for c in table.columns.values() if c.name not in {*named, *reserved}]

    def layout(self) -> Layout:
        if len(self.table.columns) == 1:
            raise InputError(
                f"The table has a single column, {self._all_names()}. It needs one for the arm and "
                "one for the outcome, parted by commas or tabs."
            )
        arm = self._take("arm", self._arm_rank)
        if arm is None:
            raise InputError(
                f"No column seems to name the arms; the columns are {self._all_names()}. "
                "Pass --arm COL."
            )
        self._refuse_several_tests(arm)
        self.free = [column for column in self.free if not is_row_number(column)]
        unit = self._take("unit", self._unit_rank)
        time = self._take("time", lambda column: self._time_rank(column, arm), first=True)
        measures = (not unit and self._totals(arm)) or {"outcome": self._outcome()}
        if unit and self.given.get("visitors"):
            raise InputError("--visitors is for rows of totals, and --unit for a row per visitor.")
        if "time" not in self.given and time and len(arm.labels) == self.table.sampled:
            self.free.append(time)  # each arm has one row, so its date compares nothing
            time = None
        by, segment = self.given.get("by"), self.given.get("segment")
        return Layout(
            arm.name,
            {part: column.name for part, column in measures.items()},
            time=time.name if time else None,
            unit=unit.name if unit else None,
            by=by.name if by else None,
            segment=segment.name if segment else None,
            unused=[column.name for column in self.free if column.labels],
        )

    def _take(
        self, part: str, rank: Callable[[Column], float], *, first: bool = False, flag: str = ""
    ) -> Column | None:
        """Take the column of the highest positive rank. A tie is the user's to settle."""
        if part in self.given:
            return self.given[part]
        ranks = [rank(column) for column in self.free]
        best = [c for c, r in zip(self.free, ranks, strict=True) if r > 0 and r == max(ranks)]
        if not best:
            return None
        if len(best) > 1 and not first and not (part in ("arm", "unit") and _same_groups(best)):
            raise _ambiguous(best, f"the {part}", lambda _: flag or f"--{part}")
        chosen = min(best, key=lambda column: part == "arm" and v.is_id(column.name))
        self.free.remove(chosen)
        return chosen

    def _arm_rank(self, column: Column) -> float:
        name = column.name
        if not column.labels or column.is_date or v.means(name, v.REMARK):
            return 0
        if v.means(name, v.ARM, v.TEST):
            return 4 - 0.5 * (column.is_number and v.is_id(name))
        few = len(column.labels) <= max(20, self.table.sampled // 2)
        if few and any(v.means(label, v.CONTROL, v.ARM) for label in column.labels):
            return 3
        if column.flag and v.means(name, v.TREATED):
            return 2.5
        if column.is_measure or v.means(name, v.TIME) or self._unit_rank(column) > 1:
            return 0.5 * (few and name == "field 1")
        totals = sum(v.is_total(label) or is_missing(label) for label in column.labels)
        if len(column.labels) > MAX_ARMS or self.table.distinct(name) - totals < 2:
            return 0
        if v.means(name, v.TRAIT, v.ARM | {"type"}):
            return 0.2
        if v.means(name, v.TEST):
            return 1.5
        lettered = {label.upper() for label in column.labels} <= set("ABCDE")
        return 2 if lettered or v.means(name, v.ARM_LIKE, v.ARM) else 1

    def _refuse_several_tests(self, arm: Column) -> None:
        for column in self.free:
            if (
                "by" in self.given
                or not v.means(column.name, v.SEPARATE)
                or column.flag
                or (column.is_number and not v.means(column.name, v.TEST))
            ):
                continue
            tests = {label for label in column.labels if not v.may_be_total(label)}
            several = len(tests) > 1 or (
                len(column.labels) == 1 and self.table.distinct(column.name) > 1
            )
            if several and not _same_groups([arm, column]):
                raise InputError(
                    f"The column {column.name} names several tests or goals, which should not be added "
                    f"up. Pass --by {shlex.quote(column.name)} to analyze each, or --by none if "
                    "they are one test."
                )

    def _unit_rank(self, column: Column) -> float:
        name, many = column.name, self.table.sampled > 50
        if self.given.get("visitors") or not column.labels or column.flag:
            return 0
        varied = len(column.labels) > min(20, self.table.sampled / 2)
        if v.is_id(name):
            if v.mentions(name, v.PERSON - {"device", "cookie", "anonymous", "account"}):
                return 5 if varied or v.means(name, v.PERSON) else 0
            if v.mentions(name, v.PERSON) or (len(v.words(name)) == 1 and len(name) > 2):
                return 4 * varied
            has_totals = any(c.is_number and v.is_audience(c.name) for c in self.free)
            return 3 * (
                (varied or v.words(name) == ("id",))
                and not v.mentions(name, v.THING)
                and not has_totals
            )
        if (
            v.means(name, v.PERSON)
            and varied
            and (many or not (column.is_number or v.means(name, v.ARM_LIKE)))
        ):
            return 2
        coded = not column.is_number and not column.is_date and " " not in column.cells[0]
        unique = many and len(column.labels) > 0.8 * self.table.sampled
        return (
            coded
            and unique
            and any(map(str.isdigit, column.cells[0]))
            and ":" not in column.cells[0]
        )

    def _time_rank(self, column: Column, arm: Column) -> float:
        name = column.name
        # A date that only those who converted have, or that comes after the test, is no period.
        gaps = self.table.sampled - column.filled.total() > max(0.05 * self.table.sampled, 2)
        gaps &= not any(c.is_number and v.means(c.name, v.PEOPLE) for c in self.free)
        if gaps or v.mentions(name, v.LATER | v.CONVERSION):
            return 0
        if column.is_date:
            return 3 + v.means(name, v.TIME) + v.mentions(name, frozenset({"exposure", "assigned"}))
        others = any(c is not column and c.is_measure for c in self.free) or any(
            self.given.get(part) for part in ("conversions", "value")
        )
        whole = column.is_whole or not column.is_number
        if others and whole and v.means(name, v.TIME, v.COUNT | v.TEST):
            return 2
        # Whatever its name, a series such as "Week 1" to "Week 5" with a row for each arm.
        stems = {re.sub(r"\d+", "0", label) for label in column.labels}
        is_series = len(stems) == 1 and "0" in min(stems) and len(column.labels) > 2
        crossed = len(set(zip(arm.cells, column.cells, strict=True))) == self.table.sampled
        is_grid = crossed and self.table.sampled == len(column.labels) * len(arm.labels)
        return (
            others and is_series and is_grid and not (v.is_audience(name) or v.is_conversion(name))
        )

    def _totals(self, arm: Column) -> dict[str, Column] | None:
        """Find the columns of a table whose rows each cover many visitors."""
        outcome = self.given.get("conversions") or self.given.get("value")
        if counted := self._counted_outcomes(outcome):
            return counted
        if "visitors" not in self.given and self._looks_per_visitor(outcome):
            return None
        misses = self._take("misses", lambda c: c.is_whole and v.is_negative(c.name), first=True)
        visitors = self._take("visitors", self._visitors_rank)
        if not (visitors or misses):
            return self._unnamed_totals(arm)
        if visitors and not self.given.get("conversions") and (summary := self._summary()):
            return {"visitors": visitors, **summary}
        conversions = None if self.given.get("value") else self._take("conversions", _count_rank)
        if conversions and _rate_rank(conversions) and not conversions.is_whole and visitors:
            return {"visitors": visitors, "rate": conversions}
        if conversions and misses and not (visitors and v.words(visitors.name) != ("n",)):
            return {"conversions": conversions, "misses": misses}
        if conversions and visitors:
            self.free += [misses] if misses else []
            return {"visitors": visitors, "conversions": conversions}
        if (
            visitors
            and not outcome
            and (rate := self._take("rate", _rate_rank, flag="--conversions"))
        ):
            return {"visitors": visitors, "rate": rate}
        if visitors and misses and not outcome:
            return {"visitors": visitors, "conversions": misses}
        raise InputError(
            f"The rows are totals, but no column counts conversions; the columns are "
            f"{self._all_names()}. Pass --conversions COL. A value such as revenue needs a row "
            "per visitor, or columns for its mean and sd."
        )

    def _summary(self) -> dict[str, Column] | None:
        """Find a value's mean, with its standard deviation or its standard error."""
        spreads = {
            "se" if v.mentions(c.name, v.ERROR) else "sd": c
            for c in reversed(self.free)
            if c.is_number and v.mentions(c.name, v.SPREAD | v.ERROR) and not _rate_rank(c)
        }
        mean = spreads and self._take("value", lambda c: c.is_number and v.mentions(c.name, v.MEAN))
        if not mean:
            return None
        if "value" not in self.given and (counts := [c for c in self.free if _count_rank(c) > 1]):
            raise _ambiguous(
                [*counts, mean],
                "the outcome",
                lambda c: "--value" if c is mean else "--conversions",
            )
        self.free.remove(spreads[min(spreads)])
        return {"mean": mean, min(spreads): spreads[min(spreads)]}

    def _counted_outcomes(self, outcome: Column | None) -> dict[str, Column] | None:
        """Recognise a Click row and a No-click row for each arm, with their counts."""
        flags = [outcome] if outcome else [column for column in self.free if column.flag]
        counts = [c for c in self.free if c.is_whole and not c.flag and not v.is_id(c.name)]
        counts = [given] if (given := self.given.get("visitors")) else counts
        if len(flags) != 1 or not flags[0].flag or len(counts) != 1:
            return None
        (flag,), (count,) = flags, counts
        keys = [c.cells for c in self.table.columns.values() if c is not flag and c is not count
                and (c not in self.free or not c.is_number)]  # fmt: skip
        rows = Counter(zip(*keys, flag.cells, strict=True))
        paired = max(rows.values()) == 1 and len({row[:-1] for row in rows}) <= 0.75 * len(rows)
        if not paired and (flag.is_number or not v.means(count.name, v.PEOPLE | v.COUNT)):
            return None
        self.free = [column for column in self.free if column not in (flag, count)]
        return {"outcome": flag, "count": count}

    def _looks_per_visitor(self, outcome: Column | None) -> bool:
        """Tell a visitor's own count of sessions from a count of visitors."""
        if any(c.is_number and v.means(c.name, v.PEOPLE, v.COUNT) for c in self.free):
            return False
        if self.given.get("value") and not any(v.mentions(c.name, v.SPREAD) for c in self.free):
            return self.table.sampled > 20
        return self.table.sampled > 20 and any(
            column.flag and (v.is_past_tense(column.name) or not column.is_number)
            for column in ([outcome] if outcome else self.free)
        )

    def _visitors_rank(self, column: Column) -> float:
        name = column.name
        if not v.is_audience(name) or v.is_id(name) or v.mentions(name, v.MEAN | v.SPREAD):
            return 0
        if not column.is_number and not v.means(name, v.PEOPLE | v.VISITS):
            return 0
        kind = 3 if v.mentions(name, v.PEOPLE) else 2 if v.mentions(name, v.VISITS) else 1
        plain = v.means(name, v.PEOPLE | v.VISITS | v.COUNT)
        return kind + 3 * plain - 0.5 * v.mentions(name, v.RUNNING)

    def _unnamed_totals(self, arm: Column) -> dict[str, Column] | None:
        """Recognise two counts in an unknown language: one never exceeds the other."""
        given = self.given.get("conversions")
        counts = [c for c in self.free if c.is_whole and not v.is_id(c.name)] + [given] * bool(
            given
        )
        keys = [c.cells for c in self.table.columns.values() if c is arm or c.is_date]
        if len(counts) != 2 or len(set(zip(*keys, strict=True))) < self.table.sampled:
            return None
        pair = [column for column in counts if column]
        rows = [at for at, label in enumerate(arm.cells) if label and not v.is_total(label)]
        sizes = [[rough_count(column.cells[at]) for at in rows] for column in pair]
        if sum(sizes[0]) < sum(sizes[1]):
            pair, sizes = pair[::-1], sizes[::-1]
        named = any(v.mentions(column.name, v.VALUE) for column in pair) or pair[0] is given
        if named or any(a < b for a, b in zip(*sizes, strict=True)) or not all(sizes[0]):
            return None
        if pair[1].flag and self.table.sampled > 20:
            return None
        self.free = [column for column in self.free if column not in pair]
        return {"visitors": pair[0], "conversions": pair[1]}

    def _outcome(self) -> Column:
        if given := self.given.get("conversions") or self.given.get("value"):
            return given
        candidates = [
            c
            for c in self.free
            if (c.is_measure or (not c.filled and v.means(c.name, _COUNTED_BY)))
            and not v.is_id(c.name)
            and not v.means(c.name, v.TRAIT)
        ]
        likely = [
            c
            for c in candidates
            if (v.is_conversion(c.name) or v.mentions(c.name, v.VALUE))
            and not v.mentions(c.name, v.EARLIER)
        ]
        if not candidates:
            raise InputError(
                f"No column holds an outcome; the columns are {self._all_names()}. Pass "
                "--conversions COL for yes/no or counts, or --value COL for numbers."
            )
        if len(likely or candidates) > 1:
            raise _ambiguous(
                candidates, "the outcome", lambda c: "--conversions" if c.flag else "--value"
            )
        self.free.remove(chosen := (likely or candidates)[0])
        return chosen

    def _all_names(self) -> str:
        return listing(self.table.columns, most=20)


def _count_rank(column: Column) -> float:
    name = column.name
    if v.is_id(name) or _rate_rank(column) or v.mentions(name, v.MEAN | v.SPREAD | {"cost", "per"}):
        return 0
    if v.is_conversion(name) and not v.mentions(name, v.VALUE - {"sales"}):
        readable = not column.labels or any(cell[0].isdigit() for cell in column.labels)
        return readable * (2 - 0.5 * v.mentions(name, v.RUNNING))
    money = v.mentions(name, v.VALUE - {"sales"}) or v.is_audience(name) or v.mentions(name, v.TIME)
    return column.is_whole and not money


def _rate_rank(column: Column) -> float:
    is_share = v.means(column.name, v.MEAN, v.CONVERSION) and all(
        c[:2] == "0." for c in column.filled
    )
    if not column.is_number or not (
        column.is_percent or is_share or v.mentions(column.name, v.RATE)
    ):
        return 0
    return 1 + v.means(column.name, v.RATE, v.CONVERSION)


def _same_groups(columns: Sequence[Column]) -> bool:
    """Say whether the columns are different names for the same groups of rows."""
    combined = len(set(zip(*(column.cells for column in columns), strict=True)))
    return all(len(set(column.cells)) == combined for column in columns)


def _ambiguous(columns: Sequence[Column], part: str, flag: Callable[[Column], str]) -> InputError:
    choices = [f"{flag(column)} {shlex.quote(column.name)}" for column in columns]
    return InputError(
        f"{listing([column.name for column in columns], most=12)} could each be {part}. "
        f"Choose with {listing(choices, 'or', most=12)}."
    )
