"""The steps from a table to its tests' tallies."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from bestarm.core.errors import InputError, Question
from bestarm.core.notes import Note
from bestarm.core.spec import Spec
from bestarm.core.wording import plural
from bestarm.reading import exported
from bestarm.reading.guessing.control import with_control
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.guessing.running_totals import refuse_if_only_growing, settle_not_cumulative
from bestarm.reading.guessing.steps import guess_columns, guess_meanings
from bestarm.reading.results import Purpose, Reading, Readings, Tables
from bestarm.reading.sources.table import Table
from bestarm.reading.units.first_pass import FirstPass, first_pass
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.recipes import recipes_of
from bestarm.reading.units.running_totals import per_period
from bestarm.reading.units.second_pass import groups_of_units
from bestarm.reading.units.summary_note import columns_read, kind_of_rows
from bestarm.reading.units.tallies import Assembler, Groups, each_test

Tests = dict[str, Reading | InputError]


def read_table(tables: Sequence[Table], given: Spec, purpose: Purpose) -> Readings:
    """The whole way from a table to tallies. `tables` are a workbook's sheets, or just one."""
    guesses = Guesses(given=given, spec=given)
    table = guess_columns(list(tables), guesses, purpose.needs_arms)
    first = first_pass(table, Layout.of(table, guesses.spec, purpose))
    guess_meanings(table, first.survey, guesses)
    tests = _tests(table, Layout.of(table, guesses.spec, purpose), first, guesses)
    settle_not_cumulative(tests.values(), guesses)
    return _with_controls(tests, guesses)


def read_export(
    tables: Tables, given: Spec, purpose: Purpose, read: Callable[[Tables, Spec, Purpose], Readings]
) -> Readings:
    table = tables.first[0]
    export = exported.Export.of(table)
    spec = export.spec(given)
    if list(table.columns) == [exported.COLUMN]:
        readings = Readings({"": export.without_visitors()}, spec)
    else:
        purpose = purpose._replace(numbered_arms=export.arms)
        readings = read(tables._replace(first=[export.table(table)]), spec, purpose)
    return replace(readings, tests={"": export.restore(readings.only, table)})


def _tests(table: Table, layout: Layout, first: FirstPass, guesses: Guesses) -> Tests:
    recipes = recipes_of(layout, first)
    groups, unit_notes = groups_of_units(table, layout, first, recipes)
    notes = tuple(map(Note, (*table.notes, *first.notes, *recipes.notes, *unit_notes)))
    assembler = Assembler(layout, first, recipes)
    columns, assumed = columns_read(layout), tuple(guesses.assumed)

    def reading_of(own: Groups) -> Reading:
        reading = _per_period(assembler.reading(own), layout)
        rows = f"{plural(own['rows'].sum(), 'row')} {kind_of_rows(layout)}"
        opening_notes: tuple[Note, ...] = (Note(f"{rows}; {columns}.", "test"),)
        if "test" in layout.keys:
            opening_notes = Note(f"{rows}.", "test"), Note(f"{columns[0].upper()}{columns[1:]}.")
        return replace(reading, notes=(*opening_notes, *notes, *reading.notes), assumed=assumed)

    tests: Tests = {}
    for key, own in each_test(groups, first):
        try:
            tests[key] = first.errors.get(key) or reading_of(own)
        except InputError as error:
            tests[key] = error
    _ask_once_for_all(tests)
    return tests


def _per_period(reading: Reading, layout: Layout) -> Reading:
    if layout.per_unit or "period" not in layout.keys:
        return reading
    cumulative = layout.spec.cumulative
    if cumulative is None:
        refuse_if_only_growing(reading.tally, layout.name_of("period"))
    if not cumulative:
        return reading
    if len(reading.tally.columns) > 1 or reading.segments or layout.clustering:
        raise InputError(
            "Running totals allow one metric, and no segments or clusters. Analyze each apart, or "
            "keep only the last period's rows."
        )
    notes = (*reading.notes, Note("Read the figures as running totals."))
    return replace(reading, tally=per_period(reading.tally), notes=notes, is_cumulative=True)


def _ask_once_for_all(tests: Tests) -> None:
    """A question that most of the tests raise is about the whole file."""
    questions = [found for found in tests.values() if isinstance(found, Question)]
    for name, count in Counter(question.option for question in questions).items():
        if 2 * count > len(tests):
            raise next(question for question in questions if question.option == name)


def _with_controls(tests: Tests, guesses: Guesses) -> Readings:
    for key, found in tests.items():
        if isinstance(found, Reading):
            tests[key] = with_control(found, guesses.spec)
    only = tests.get("")
    if isinstance(only, Reading):
        guesses.set(control=only.control)
    return Readings(tests, guesses.spec, tuple(guesses.doubts))
