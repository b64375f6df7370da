"""Say which columns were read, and which were not."""

from bestarm.core.wording import listing, plural_of
from bestarm.reading.units.layout import Layout


def kind_of_rows(layout: Layout) -> str:
    if layout.exposed:
        return "of those who converted"
    return f"of {plural_of(layout.noun)}" if layout.per_unit else "of totals"


def columns_read(layout: Layout) -> str:
    parts = {}
    if layout.keys["arm"]:
        parts["arms"] = layout.name_of("arm")
    parts |= {name: column.name for name, column in layout.totals.items()}
    parts[_part_of_the_outcome(layout)] = layout.metrics[0].named.formula.name
    if "period" in layout.keys:
        parts["periods"] = layout.name_of("period")
    if layout.unit:
        parts["IDs"] = layout.unit.name
    if layout.clustering:
        parts["clusters"] = layout.clustering.name
    phrases = [f"{part} from {name}" for part, name in parts.items()]
    if layout.unused:
        phrases.append(f"not analyzed: {listing(column.name for column in layout.unused)}")
    return "; ".join(phrases)


def _part_of_the_outcome(layout: Layout) -> str:
    if layout.per_unit or "count" in layout.totals or layout.metrics[0].named.formula.bottom:
        return "outcome"
    if layout.has_means:
        return "mean"
    return "rate" if layout.spec.rate else "conversions"
