"""Which columns say what happened, to whom and when: in a table of events, or in one log."""

from bestarm.core.errors import Choice, InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, listed
from bestarm.core.wording import listing, nearest
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, could_each
from bestarm.reading.guessing.merging import is_alike_within
from bestarm.reading.guessing.time import holds_times
from bestarm.reading.sources.table import Column, Table

MAX_EVENT_NAMES = 5000
ANY_EVENT = "count(*) > 0"
_MERGES = {"max": "the unit's own value stands on each row", "sum": "a unit's rows are added up"}
_KINDS = frozenset({"type", "kind"})


def event_columns(table: Table) -> list[Column]:
    """List the columns that are named as holding the events' names."""
    return [
        column
        for column in table.columns.values()
        if v.means(column.name, v.EVENT, _KINDS)
        and column.filled
        and not (column.is_measure or v.is_id(column.name))
    ]


def guess_event(table: Table, guesses: Guesses, mentioned: set[str]) -> tuple[str, ...]:
    """Return the names of the events. `mentioned` are the names that the metrics use."""
    if guesses.spec.event is None:
        wanted = {name.casefold() for name in mentioned if table.get(name) is None}
        holders = [
            column
            for column in table.columns.values()
            if not column.is_measure and wanted & set(map(str.casefold, column.filled))
        ]
        columns = holders or event_columns(table)
        candidates = [Candidate(Choice("event", own.name), Strength.SURE) for own in columns]
        if candidates:
            guesses.choose(could_each(candidates, "name the events"), candidates)
        else:
            guesses.set(event=NONE)
    column = table.find_one(guesses.spec.event, "event")
    labels = table.distinct(column, MAX_EVENT_NAMES + 1) if column else []
    if len(labels) > MAX_EVENT_NAMES:
        raise InputError(
            f"{guesses.spec.event} has over {MAX_EVENT_NAMES:,} different values, which is the limit "
            f"of events' names. Name another column with {option('event', 'COL')}, or none."
        )
    return tuple({label.lower(): label for label in labels}.values())


def names_an_exposure(label: str) -> bool:
    """Recognise "exposure", "$experiment_started" and "Experiment Viewed"."""
    is_a_start = v.mentions(label, frozenset({"viewed", "view", "started", "impression"}))
    return v.mentions(label, v.EXPOSURE) or (v.mentions(label, v.TEST) and is_a_start)


def guess_exposure(labels: tuple[str, ...], guesses: Guesses) -> None:
    given = guesses.spec.exposure
    if given is not None:
        if given != NONE and given.lower() not in map(str.lower, labels):
            raise InputError(
                f"There is no event {given!r} for {option('exposure')}.{nearest(given, labels)} The "
                f"events are {listing(labels, most=30)}."
            )
        return
    candidates = [
        Candidate(Choice("exposure", label), Strength.SURE, f"The event {label} is the exposure.")
        for label in filter(names_an_exposure, labels)
    ]
    if candidates:
        guesses.choose(could_each(candidates, "be the exposure"), candidates)
    else:
        says = "The exposure is a unit's first row with an arm."
        guesses.take(Candidate(Choice("exposure", NONE), Strength.SURE, says))


def guess_id(table: Table, unit: Column, name: str, guesses: Guesses) -> Column:
    """Find the column of the same IDs as `unit`, for the option `name`."""
    if given := table.find_one(getattr(guesses.spec, name), name) or table.get(unit.name):
        if _is_of_sessions(given) and not _is_of_sessions(unit) and v.mentions(unit.name, v.PERSON):
            raise InputError(
                f"{given.name} is not the same ID as {unit.name}, though their numbers may be alike. "
                f"Pass a table that has both as {option('join')}."
            )
        return given
    candidates = [
        Candidate(
            Choice(name, column.name), strength, f"{column.name} is the same ID as {unit.name}."
        )
        for column in table.columns.values()
        if (strength := _is_the_same_id(column, unit))
    ]
    if not candidates:
        raise InputError(
            f"None of {listing(table.columns, most=20)} seems to be the same ID as {unit.name}. Name "
            f"it with {option(name, 'COL')}, or pass a table that has both IDs as {option('join')}."
        )
    taken = guesses.choose(could_each(candidates, f"be the same ID as {unit.name}"), candidates)
    return table.find(taken.choice.value, name)


def _is_of_sessions(column: Column) -> bool:
    return v.mentions(column.name, frozenset({"session"})) and not v.mentions(column.name, v.PERSON)


def _is_the_same_id(column: Column, unit: Column) -> Strength:
    if not (v.is_id(column.name) or v.means(column.name, v.PERSON)):
        return Strength.NONE
    if v.mentions(column.name, v.PERSON):
        return Strength.SURE
    return (
        Strength.NONE
        if v.mentions(column.name, v.THING | v.VISITS | {"session"})
        else Strength.HINT
    )


def guess_event_time(table: Table, guesses: Guesses) -> None:
    if guesses.spec.event_time is not None:
        return
    candidates = [
        Candidate(Choice("event_time", column.name), _says_when(column))
        for column in table.columns.values()
        if holds_times(column)
    ]
    if candidates:
        guesses.presume(could_each(candidates, "be the time of the event"), candidates)
    else:
        guesses.set(event_time=NONE)


def _says_when(column: Column) -> Strength:
    is_plain = v.means(column.name, v.TIME | {"time"}, v.EVENT | v.TRANSACTION)
    if not is_plain:
        return Strength.HINT
    return Strength.CERTAIN if any(":" in cell for cell in column.filled) else Strength.SURE


def guess_event_id(table: Table, guesses: Guesses) -> None:
    if guesses.spec.event_id is None:
        kinds = (v.EVENT | {"insert", "message"}, v.TRANSACTION)
        names = [
            name
            for kind in kinds
            for name in table.columns
            if v.is_id(name) and v.mentions(name, kind)
        ]
        guesses.set(event_id=names[0] if names else NONE)


def guess_outcome_of_events(table: Table, labels: tuple[str, ...], guesses: Guesses) -> None:
    """One event that is named as a conversion is the outcome; with no names, having any event is."""
    others = [label for label in labels if label.lower() != str(guesses.spec.exposure).lower()]
    candidates = [
        Candidate(
            Choice("conversions", label),
            Strength.SURE if v.is_conversion(label) or len(others) == 1 else Strength.NONE,
            f"A unit with any {label} has converted.",
        )
        for label in others
    ]
    if not labels:
        candidates.append(Candidate(Choice("conversions", ANY_EVENT, "any event"), Strength.NONE))
    candidates += [
        Candidate(Choice("value", column.name), Strength.NONE)
        for column in table.columns.values()
        if column.is_measure
        and not (v.is_id(column.name) or holds_times(column) or v.names_arms(column.name))
    ]
    if not candidates:
        raise InputError(
            f"There is no event but the exposure. Give the others with {option('events', 'FILE')}."
        )
    if len(candidates) == 1:
        candidates = [candidates[0]._replace(strength=Strength.SURE)]
    guesses.choose("More than one thing in the events could be the outcome.", candidates)


def guess_own_values(log: Table, unit: Column, guesses: Guesses) -> None:
    """In one log a unit's own value may stand on each of its rows, and must then not be added up."""

    def is_own(name: str) -> bool:
        column = log.columns.get(name)
        if column is None or column.flag or v.mentions(name, v.LEVELS):
            return False
        return is_alike_within(unit, column, log)

    for name in ("value", "metrics", "guardrails"):
        texts = listed(getattr(guesses.spec, name))
        for at, text in enumerate(texts):
            if not is_own(text):
                continue
            candidates = []
            for merge, meaning in _MERGES.items():
                written = (*texts[:at], f"{merge}({text})", *texts[at + 1 :])
                choice = Choice(name, written[0] if len(written) == 1 else written, meaning)
                candidates.append(Candidate(choice, Strength.NONE, f"For {text}, {meaning}."))
            guesses.presume(f"A {guesses.spec.noun} can have several rows of {text}.", candidates)
            texts[at] = f"max({text})"
