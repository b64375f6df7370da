"""Analyze an upload, and make its page."""

import contextlib
import hashlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bestarm.analysis import Analyses, Analysis, analyze, analyze_each
from bestarm.core.errors import InputError, Question
from bestarm.core.options import spelled_by
from bestarm.core.spec import ALL, NONE, Spec
from bestarm.core.wording import printable
from bestarm.reading import Source, open_source
from bestarm.reading.sources.counts import is_typed, parse_typed
from bestarm.reporting.layouts import Page, page_of
from bestarm.reporting.pages import report_of
from bestarm.service.backroom.rendering import render
from bestarm.service.forms import Form
from bestarm.service.storage.reports import Report
from bestarm.service.workshop import choices
from bestarm.service.workshop.choices import LABELS, MAIN, MORE, Chosen
from bestarm.service.workshop.controls import Found, columns_grid, controls_of

# Such as "Old page: 120 of 2,400".
_WORDY_COUNTS = re.compile(r"^(.{1,200}?)[\s:=]+(\d[\d,.]*)(?:/| / | of | out of |\s+)(\d[\d,.]*)$")
_SPEC = ".spec.toml"  # no upload's name begins with a dot


class Upload(NamedTuple):
    """The names of the files in the `folder`, by their fields; or else typed `counts`.

    `signature` is that of the files for which the choices were made.
    """

    folder: str
    files: dict[str, list[str]]
    counts: str
    chosen: Chosen
    signature: str


class Analyzed(NamedTuple):
    html: str
    status: int
    report: Report | None


@dataclass
class _Attempt:
    chosen: Chosen
    signature: str
    form: Form
    found: Found = field(default_factory=Found)
    question: Question | None = None
    result: Analysis | Analyses | None = None


def get_ready() -> None:
    analyze(b"arm,visitors,orders\nA,900,50\nB,900,90\n")


def analyzed(upload: Upload, needs_a_report: bool, values: dict[str, Any]) -> Analyzed:
    attempt = _Attempt(upload.chosen, upload.signature, Form({"counts": upload.counts}))
    # In the folder, messages and the spec name the files as their owner does.
    with contextlib.chdir(upload.folder), spelled_by(choices.as_a_field):
        try:
            _try(upload, attempt)
        except Question as question:
            attempt.question = question
        except InputError as error:
            attempt.form.blame(choices.reworded(printable(str(error))), LABELS)
        page = page_of(attempt.result) if attempt.result else None
        page = page and replace(page, lead=choices.reworded(page.lead))
        report = None
        if attempt.result and page and needs_a_report:
            report = _report_of(attempt.result, page)
    html = _html_of(attempt, page, values)
    return Analyzed(html, 422 if attempt.form.errors else 200, report)


def refused(upload: Upload, message: str, values: dict[str, Any]) -> str:
    """Give the page with its form as it was, and no result."""
    form = Form({"counts": upload.counts})
    form.blame(message, LABELS)
    return _html_of(_Attempt(upload.chosen, upload.signature, form), None, values)


def _try(upload: Upload, attempt: _Attempt) -> None:
    files = {name: upload.files.get(name) or None for name in ("events", "join")}
    of_opening = Spec().updated(**files, sheet=attempt.chosen.get("sheet"))
    with open_source(_data_of(upload), of_opening) as source:
        signature = _signature_of(source)
        attempt.chosen = _still_chosen(attempt.chosen, attempt.signature, signature)
        attempt.found, attempt.signature = Found(source.tables), signature
        keywords = choices.keywords_of(attempt.chosen, attempt.form.errors)
        if attempt.form.errors:
            return
        spec = of_opening.updated(**keywords)
        run = analyze if spec.by in (None, NONE) else analyze_each
        attempt.result = result = run(source, spec=spec)
    arms = result.tally.arms if isinstance(result, Analysis) else ()
    attempt.found = Found(source.tables, choices.guessed_in(result.spec), arms)


def _data_of(upload: Upload) -> Any:
    if results := upload.files.get("results"):
        return results
    if typed := [line.strip() for line in upload.counts.splitlines() if line.strip()]:
        return parse_typed(
            [own if is_typed(own) else _WORDY_COUNTS.sub(r"\1=\2/\3", own) for own in typed]
        )
    raise InputError("There is nothing to analyze. Choose a file, or type the counts.")


def _signature_of(source: Source) -> str:
    """Give a digest of the columns' names, and then the size of the files."""
    names = list(source.tables.first[0].columns) if source.tables else []
    digest = hashlib.sha256(repr(names).encode(errors="replace")).hexdigest()[:16]
    return f"{digest}-{sum(Path(path).stat().st_size for path in source.paths)}"


def _still_chosen(chosen: Chosen, before: str, now: str) -> Chosen:
    """Choices lapse with other columns. Counts of visitors lapse with any other rows."""
    if before in ("", now):
        return chosen
    if before.partition("-")[0] == now.partition("-")[0]:
        return {name: own for name, own in chosen.items() if name != "exposed" or own == [ALL]}
    return {name: own for name, own in chosen.items() if name == "sheet"}


def _report_of(result: Analysis | Analyses, page: Page) -> Report:
    result.spec.save(_SPEC)
    title = printable(" · ".join([page.title, *page.about]))
    verdict = printable(page.standing.text or page.lead.partition(". ")[0])
    return Report(title, verdict, report_of(page), Path(_SPEC).read_bytes())


def _html_of(attempt: _Attempt, page: Page | None, values: dict[str, Any]) -> str:
    chosen, found, question = attempt.chosen, attempt.found, attempt.question
    own = {
        "form": attempt.form,
        "page": page,
        "signature": attempt.signature,
        "question": question and question.text,
        "answers": question and choices.answers_to(question.choices),
        "columns": columns_grid(found, chosen),
        "column_names": [column.name for column in found.columns],
        "main": controls_of(MAIN, chosen, found),
        "more": controls_of(MORE, chosen, found),
        "has_chosen": bool(chosen),
        "has_chosen_more": any(name in MORE for name in chosen),
    }
    return render("analyze", values | own)
