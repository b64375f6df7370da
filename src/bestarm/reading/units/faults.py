"""What can be wrong with a row, and how to say so."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw

from bestarm.core.arms import MAX_COUNT
from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.wording import shorten
from bestarm.reading.sources.table import ORIGIN, ROW, text_of

LARGEST_VALUE = 1e100
NO_ARM = "everyone"  # the one arm of a table that names none


class Fault(NamedTuple):
    """A row has this fault where `found` holds.

    Attributes:
        cell: The row's column that holds the cell to show, if any, as it was written.
        problem: What follows that cell in the message, with its mend unless there are `choices`.
    """

    found: nw.Expr
    cell: str | None
    problem: str | Callable[[Mapping[str, Any]], str]
    choices: Sequence[Choice] = ()

    def error(self, row: Mapping[str, Any]) -> InputError:
        arm = shorten(text_of(row["arm"]))
        where = place_of(row) + (f" (arm {arm})" if arm and arm != NO_ARM else "")
        shown = f" has '{shorten(text_of(row[self.cell]))}'" if self.cell else ""
        problem = self.problem(row) if callable(self.problem) else self.problem
        text = f"{where}{shown} {problem}"
        return Question(text, self.choices) if self.choices else InputError(text)


def place_of(row: Mapping[str, Any]) -> str:
    place = f"Row {row[ROW]}" if ROW in row else "A row"
    return f"{place} of {shorten(row[ORIGIN])}" if ORIGIN in row else place


def code_of(faults: Sequence[Fault]) -> nw.Expr:
    """Number the faults from 1, and give each row its first; 0 for none."""
    code = nw.lit(0, nw.Int8)
    for number, fault in reversed(list(enumerate(faults, 1))):
        code = nw.when(fault.found).then(nw.lit(number, nw.Int8)).otherwise(code)
    return code


class Cell(NamedTuple):
    """One number of a row. The row has it as `part`, with `part_raw` and `part_blank`."""

    part: str
    name: str

    @property
    def number(self) -> nw.Expr:
        return nw.col(self.part)

    @property
    def is_blank(self) -> nw.Expr:
        return nw.col(f"{self.part}_blank")

    def which(self, found: nw.Expr, problem: str, *choices: Choice) -> Fault:
        return Fault(found, f"{self.part}_raw", f"in {self.name}, which {problem}", choices)

    def unreadable(self, wanted: str) -> Fault:
        found = self.number.is_null() & ~self.is_blank
        return self.which(found, f"is not {wanted}. Correct it, or delete the row.")

    def too_large(self) -> Fault:
        return self.which(self.number.abs() > LARGEST_VALUE, "is too large. The limit is 1e100.")

    def negative(self) -> Fault:
        return self.which(self.number < 0, "is negative. Correct it.")

    def fractional(self) -> Fault:
        return self.which(self.number != self.number.floor(), "is not a whole count. Correct it.")

    def above_the_limit(self) -> Fault:
        return self.which(self.number > MAX_COUNT, f"is above the limit of {MAX_COUNT:,}.")

    def missing(self, unless: nw.Expr, may_be_zero: bool) -> Fault:
        choices = [Choice("blank", "skip", "leave such rows out")]
        if may_be_zero:
            choices.insert(0, Choice("blank", "zero", "count it as 0"))
        return Fault(self.is_blank & ~unless, None, f"is missing its {self.name}.", choices)
