"""What reading has to tell the user, beside the figures."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

# What a guess is about. Only one about the data changes the arms' figures.
Subject: TypeAlias = Literal["data", "control", "direction"]


@dataclass(frozen=True)
class Note:
    """A fact about how data was read.

    Attributes:
        about: "file" if it holds for every test in the file, else "test".
    """

    text: str
    about: Literal["file", "test"] = "file"


@dataclass(frozen=True)
class Assumption:
    """A guess that could matter. Passing `value` for the keyword `option` would say it outright.

    Attributes:
        has_evidence: False if nothing in the data spoke for this reading.
    """

    option: str
    value: Any
    text: str
    about: Subject
    has_evidence: bool
