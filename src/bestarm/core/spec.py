"""Everything that can be said about an analysis, declared once.

The command's flags, the Python keywords and the keys of a spec file are all the fields of `Spec`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from functools import cache
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from bestarm.core import spec_file
from bestarm.core.addresses import without_password
from bestarm.core.durations import seconds_in
from bestarm.core.errors import (
    InputError,
    as_fraction,
    check_alpha,
    check_choice,
    check_number,
    exact_share,
)
from bestarm.core.options import option
from bestarm.core.wording import listing, nearest

Names: TypeAlias = str | Sequence[str] | None
Split: TypeAlias = str | Sequence[float] | Mapping[str, float] | None
Topic: TypeAlias = Literal["source", "reading", "tables", "metrics", "verdict"]

NONE = "none"  # in place of a column's name, says that there is no such column
ROWS = "rows"  # in place of a column of clusters: each row of totals is one
ALL, ASK = "all", "ask"  # in place of `exposed` counts: the rows are everyone; or ask each time
MAX_STEPS = 30  # of a funnel, and days of retention
SHAPES = ("plain", "transposed", "paired", "stacked", "pivoted", "fractions")

# Setting one of a pair takes the place of the other.
_EXCLUSIVE = (
    ("conversions", "value"),
    ("lower_is_better", "higher_is_better"),
    ("margin", "not_worse_than"),
)


class Declaration(NamedTuple):
    """What an interface needs to offer an option. A switch has no `form`."""

    topic: Topic
    help: str
    form: str | None
    check: Callable[[Any, str], Any]
    repeatable: bool


def _text(value: Any, name: str) -> str:
    if isinstance(value, list | tuple | set | Mapping):
        raise InputError(f"{name} is {value!r}. Give a single name.")
    return str(value)


def _names(value: Any, name: str) -> Names:
    if isinstance(value, str | os.PathLike | int | float):
        return str(value)
    if isinstance(value, Mapping) or not hasattr(value, "__iter__"):
        raise InputError(f"{name} is {value!r}. Give a name, or a list of them.")
    names = tuple(_text(item, name) for item in value)
    return names[0] if len(names) == 1 else names or None


def _switch(value: Any, name: str) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} is {value!r}. Give true or false.")
    return bool(value)


def _one_of(*choices: str) -> Callable[[Any, str], str]:
    return lambda value, name: check_choice(value, name, choices)


def _fraction(low: float, high: float = float("inf")) -> Callable[[Any, str], float]:
    return lambda value, name: check_number(as_fraction(value, name), name, low, high, ends=False)


def _margin(value: Any, name: str) -> float | str | None:
    return exact_share(_fraction(0)(value, name))


def _per_arm(value: Any, name: str) -> Any:
    """These are checked once the arms are known."""
    if isinstance(value, Mapping):
        return {str(arm): number for arm, number in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def _source(value: Any, name: str) -> Any:
    """This is checked when it is read."""
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _sources(value: Any, name: str) -> Any:
    """Paths become text. A frame is checked when it is read."""
    given = value if isinstance(value, list | tuple) else [value]
    are_paths = all(isinstance(item, str | os.PathLike) for item in given)
    return _names(value, name) if are_paths else value


def _duration(value: Any, name: str) -> str:
    text = f"{value.total_seconds():g}s" if isinstance(value, timedelta) else str(value)
    seconds_in(text, name)
    return text


def _days(value: Any, name: str) -> tuple[int, ...]:
    texts = names_in(_names(value, name), lambda _: False)
    if not all(text.isdecimal() and len(text) < 5 for text in texts) or len(texts) > MAX_STEPS:
        raise InputError(f"{name} is {value!r}. Give up to {MAX_STEPS} whole days, such as 1,7,28.")
    return tuple(sorted(set(map(int, texts))))


def _declare(
    topic: Topic,
    help: str,
    form: str | None = "COL",
    check: Callable[[Any, str], Any] = _text,
    *,
    repeatable: bool = False,
) -> Any:
    declaration = Declaration(topic, help, form, check, repeatable)
    return field(default=None, metadata={"declaration": declaration})


@dataclass(frozen=True, kw_only=True, repr=False)
class Spec:
    """How to read and judge a test. What is left as None is guessed, or has its default.

    Each field is a keyword of `analyze` and a flag of `bestarm analyze`. An analysis has the
    whole of its own as `.spec`, guesses included, and that one guesses nothing.

    Examples:
        >>> Spec(arm="variant", alpha="1%")
        Spec(arm='variant', alpha=0.01)
    """

    data: Names = _declare("source", "The files to read, if none is given.", "FILE", _names)
    sheet: Names = _declare("reading", "The sheet of a workbook, or several.", "NAME", _names)
    shape: str | None = _declare(
        "reading", "How the arms are laid out, if not in a column.", "NAME", _one_of(*SHAPES)
    )
    arm: Names = _declare(
        "reading", "The column that names the arm; with A,B each combination is one.", "COL", _names
    )
    by: Names = _declare("metrics", "Analyze each test that these columns name.", "COL", _names)
    unit: str | None = _declare("reading", "The column of IDs, or none.")
    cluster: Names = _declare(
        "reading",
        "The column that was randomized, such as the account or time slot; rows if each row of totals "
        "was; none if the unit was.",
        check=_names,
    )
    noun: str | None = _declare("reading", "What a unit is called, such as shop.", "WORD")
    time: str | None = _declare("reading", "The column of dates or periods, or none.")
    conversions: str | None = _declare(
        "reading", "The column of counts or of yes/no; an event; or SQL, as in 'spent > 0'."
    )
    value: str | None = _declare(
        "reading",
        "The column of values; a ratio, revenue/orders; or SQL, as in avg(COL), p95(COL).",
    )
    converted_at: str | None = _declare(
        "reading", "The time of each conversion, to leave out those before exposure; or none."
    )
    visitors: str | None = _declare("reading", "For totals: the column that counts visitors.")
    misses: str | None = _declare("reading", "For totals: the count of those who did not convert.")
    count: str | None = _declare("reading", "For a row per arm and outcome: how many had it.")
    sd: str | None = _declare("metrics", "For means: the column of standard deviations.")
    se: str | None = _declare("metrics", "For means: the column of standard errors.")
    variance: str | None = _declare("metrics", "For means: the column of variances.")
    rate: str | None = _declare(
        "reading",
        "What a rate such as 0.52 is.",
        "percentage|fraction",
        _one_of("percentage", "fraction"),
    )
    cumulative: bool | None = _declare(
        "reading", "Whether the rows are running totals.", None, _switch
    )
    blank: str | None = _declare(
        "reading", "What a blank outcome means.", "zero|skip", _one_of("zero", "skip")
    )
    decimal: str | None = _declare(
        "reading", "The decimal mark, if it is in doubt.", "point|comma", _one_of("point", "comma")
    )
    exposed: str | Mapping[str, int] | None = _declare(
        "reading",
        "Each arm's visitors, if the file holds only those who converted; all if it has everyone.",
        "A=N,B=N|all",
        _per_arm,
    )
    exclude: Names = _declare("reading", "An arm to leave out.", "ARM", _names, repeatable=True)
    events: Any = _declare(
        "tables",
        "What the units did, counted from each one's first exposure.",
        "FILE",
        _sources,
        repeatable=True,
    )
    window: str | timedelta | None = _declare(
        "tables", "How long after the exposure events count, such as 7d or 12h.", "7d", _duration
    )
    join: Any = _declare(
        "tables", "More columns for the same units.", "FILE", _sources, repeatable=True
    )
    where: str | None = _declare("tables", "Keep the units for which this holds.", "SQL")
    connect: str | None = _declare(
        "tables", "A PostgreSQL or DuckDB database, whose tables or queries the sources are.", "URL"
    )
    event: str | None = _declare("tables", "The column that names each event, or none.")
    exposure: str | None = _declare(
        "tables",
        "In one log, the event that is the exposure; none for a unit's first row.",
        "EVENT",
    )
    event_unit: str | None = _declare("tables", "The events' column of IDs.")
    event_time: str | None = _declare("tables", "The events' column of times, or none.")
    event_id: str | None = _declare(
        "tables", "The column by which a repeated event is known, or none."
    )
    join_unit: str | None = _declare("tables", "The column of IDs in what is joined.")
    zone: str | None = _declare(
        "tables",
        "Say that every time without a zone is in UTC.",
        "utc",
        _one_of("utc"),
    )
    funnel: Names = _declare(
        "metrics", "Steps that count only in this order.", "EVENT,EVENT", _names
    )
    retention: str | Sequence[int] | None = _declare(
        "metrics", "The days after the exposure on which to count active units.", "1,7,28", _days
    )
    metrics: Names = _declare(
        "metrics",
        "A metric, such as revenue/orders. Repeat it for more. With no outcome named, the first decides.",
        check=_names,
        repeatable=True,
    )
    guardrails: Names = _declare(
        "metrics",
        "A metric that must not get worse. COL:lower says which is better, and COL:lower:5% how "
        "much harm is acceptable.",
        check=_names,
        repeatable=True,
    )
    covariate: Names = _declare(
        "metrics",
        "A column measured before the test, to reduce the variance.",
        check=_names,
        repeatable=True,
    )
    segment: Names = _declare(
        "metrics",
        "Test whether the lift differs by this column, or by the combinations of several.",
        check=_names,
        repeatable=True,
    )
    cap: float | str | None = _declare(
        "metrics", "Cap values at this percentile of those not zero.", "99.9%", _fraction(0.5, 1)
    )
    control: str | None = _declare("verdict", "The arm to compare the others with.", "ARM")
    split: Split = _declare(
        "verdict",
        "The planned split, control first, or platform if one chose it.",
        "90/10|platform",
        _per_arm,
    )
    alpha: float | str | None = _declare(
        "verdict",
        "The accepted risk of a wrong winner. Default: 0.05.",
        "LEVEL",
        lambda value, _: check_alpha(value),
    )
    margin: float | str | None = _declare(
        "verdict",
        "A lift too small to matter, such as 2%.",
        "LIFT",
        _margin,
    )
    not_worse_than: float | str | None = _declare(
        "verdict",
        "Ask whether each variant is no worse than the control by more than this, such as 2%.",
        "LIFT",
        _fraction(0, 1),
    )
    history: Any = _declare(
        "verdict",
        "Past tests, or the spec of them, from which to learn how large real lifts are.",
        "FILE",
        _source,
    )
    lower_is_better: bool | None = _declare("verdict", "The lowest outcome wins.", None, _switch)
    higher_is_better: bool | None = _declare("verdict", "The highest outcome wins.", None, _switch)
    sequential: bool | None = _declare(
        "verdict", "Use the rule that allows checking every day.", None, _switch
    )
    goal: str | None = _declare(
        "verdict",
        "Run a bandit by hand: give the split to use next.",
        "decide|earn",
        _one_of("decide", "earn", "even"),
    )

    def __post_init__(self) -> None:
        for name, value in self.to_dict().items():
            checked = declarations()[name].check(value, option(name))
            object.__setattr__(self, name, checked)
        for first, second in _EXCLUSIVE:
            if getattr(self, first) and getattr(self, second):
                raise InputError(
                    f"Both {option(first)} and {option(second)} are given. Give one of them."
                )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a TOML file. The paths in it count from its own folder."""
        settings = spec_file.read(path)
        try:
            _check_known(settings, "key")
            return cls(**settings)
        except InputError as error:
            raise InputError(f"In {path}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file. A failure leaves an existing one as it was."""
        spec_file.write(path, self._shown())

    def updated(self, **changes: Any) -> Self:
        """Return a copy with these keywords. Those that are None change nothing."""
        _check_known(changes, "keyword")
        changes = {name: value for name, value in changes.items() if value is not None}
        for pair in _EXCLUSIVE:
            if any(changes.get(name) for name in pair):
                changes = dict.fromkeys(pair) | changes
        return replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def has_only_converters(self) -> bool:
        return self.exposed not in (None, ALL)

    def _shown(self) -> dict[str, Any]:
        settings = self.to_dict()
        if self.connect:
            settings["connect"] = without_password(self.connect)
        return settings

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._shown().items())
        return f"Spec({settings})"


@cache
def declarations() -> dict[str, Declaration]:
    return {own.name: own.metadata["declaration"] for own in fields(Spec)}


def spec_of(given: Spec | str | os.PathLike[str] | None, keywords: Mapping[str, Any]) -> Spec:
    """Start from a spec or its file, if there is one. The keywords take precedence."""
    if isinstance(given, str | os.PathLike):
        given = Spec.load(given)
    if not isinstance(given, Spec | None):
        raise InputError(f"{option('spec')} is {given!r}. Give a Spec, or the path of one.")
    return (given or Spec()).updated(**keywords)


def listed(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def names_in(given: Names, is_whole: Callable[[str], bool]) -> list[str]:
    """List the names, parting them at commas unless the text `is_whole` as one name."""
    names = []
    for text in listed(given):
        parts = [text] if is_whole(text) else text.split(",")
        names += [part.strip() for part in parts]
    return names


def is_platform(split: Split) -> bool:
    return isinstance(split, str) and split.casefold() == "platform"


def _check_known(settings: Mapping[str, Any], kind: str) -> None:
    for name in settings:
        if name not in declarations():
            everything = f" There are {listing(declarations(), most=50)}."
            mend = nearest(name, declarations()) or everything
            raise InputError(f"There is no {kind} {name}.{mend}")
