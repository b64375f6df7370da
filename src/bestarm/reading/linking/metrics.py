"""What the text of a metric asks for, as aggregates over a unit's rows."""

import re
from typing import NamedTuple

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.spec import Names, Spec, listed
from bestarm.reading import formulas
from bestarm.reading import vocabulary as v
from bestarm.reading.linking.frames import as_number
from bestarm.reading.sources.table import Table
from bestarm.reading.sql import tree
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.tree import EVERY_ROW, Node

_OPTIONS = ("conversions", "value", "metrics", "guardrails")
_SIGNS_OF_SQL = re.compile(r"[<>=(*+]|\s-\s|/\s*\d|\s(is|in|like|between|and|or)\s|^not\s", re.I)
_QUOTED_OR_MARK = re.compile(r"'[^']*'|\"[^\"]*\"|[(),]")
ZERO = tree.literal(0.0)


class Wish(NamedTuple):
    """A metric's text without its endings, and the option that names it."""

    text: str
    option: str


class Recipe(NamedTuple):
    """A metric as one value for each unit, or as the ratio of two such values' totals."""

    top: Node
    bottom: Node | None
    subject: str

    @property
    def is_quantile(self) -> bool:
        return self.top.operation == "quantile"

    @property
    def sides(self) -> list[Node]:
        return [self.top, self.bottom] if self.bottom else [self.top]


def texts_in(given: Names, names: set[str]) -> list[str]:
    """Part texts at the commas outside brackets and quotes, unless a text is one of the `names`."""
    texts = []
    for text in listed(given):
        depth, cuts = 0, [-1]
        for mark in _QUOTED_OR_MARK.finditer(text):
            depth += (mark[0] == "(") - (mark[0] == ")")
            if mark[0] == "," and not depth and formulas.without_endings(text) not in names:
                cuts.append(mark.start())
        texts += [
            text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)
        ]
    if len(texts) > formulas.MAX_METRICS:
        raise InputError(f"The limit is {formulas.MAX_METRICS} metrics. Name fewer.")
    return texts


def with_lists_parted(spec: Spec, names: set[str]) -> Spec:
    lists = {
        name: texts_in(getattr(spec, name), names)
        for name in ("metrics", "guardrails", "covariate", "funnel")
    }
    return spec.updated(**{name: texts for name, texts in lists.items() if texts})


def wishes_of(spec: Spec) -> list[Wish]:
    """`spec` has its lists parted. A text that is named twice keeps its first option."""
    wishes: dict[str, Wish] = {}
    for name in _OPTIONS:
        for text in map(formulas.without_endings, listed(getattr(spec, name))):
            wishes.setdefault(text, Wish(text, name))
    return list(wishes.values())


def is_sql(wish: Wish, table: Table) -> bool:
    """The simplest forms, such as `sum(x)` and `x > 0`, are read without SQL."""
    try:
        formulas.parse(wish.text, table, wish.option)
    except InputError:
        return bool(_SIGNS_OF_SQL.search(wish.text))
    return False


def tree_of(text: str, scope: Scope) -> Node:
    """A name needs no parser, and no quotes."""
    if text == formulas.LISTED:
        return Node("gt", (Node("count", (tree.literal(1.0), EVERY_ROW)), ZERO))
    is_exact = text.casefold() in map(str.casefold, (*scope.columns.table.columns, *scope.labels))
    if is_exact:
        return tree.name(text)
    name, label = formulas.label_test(text) or ("", "")
    if scope.event and name.casefold() == scope.event.name.casefold():
        return Node("eq", (tree.name(name), tree.literal(label)))
    sides = [side.strip() for side in text.split("/")]
    if len(sides) > 2 or _SIGNS_OF_SQL.search(text):
        return tree.parsed(text)
    return tree.name(text) if len(sides) == 1 else Node("div", tuple(map(tree.name, sides)))


def recipe_of(wish: Wish, scope: Scope) -> Recipe:
    node = tree_of(wish.text, scope)
    subject = _subject(node, scope) or wish.text
    is_a_ratio = node.operation == "div" and all(
        part.names or part.has_aggregate for part in node.parts
    )
    if is_a_ratio:
        top, bottom = (part if part.has_aggregate else _total(part) for part in node.parts)
        return _checked(Recipe(top, bottom, _subject(node.parts[0], scope) or subject))
    if not node.has_aggregate:
        node = _over_rows(node, scope, wish.option)
    if (
        wish.option == "conversions"
        and scope.kind(node) != "truth"
        and node.operation != "quantile"
    ):
        node = Node("gt", (node, ZERO))
    return _checked(Recipe(node, None, subject))


def _checked(recipe: Recipe) -> Recipe:
    inner = [
        node
        for side in recipe.sides
        for node in side.walk()
        if node is not recipe.top or recipe.bottom
    ]
    if any(node.operation == "quantile" for node in inner):
        raise InputError("A quantile is of a whole arm, so it stands alone, as in p95(load_ms).")
    return recipe


def _total(node: Node) -> Node:
    return Node("sum", (node, EVERY_ROW))


def any_row(condition: Node) -> Node:
    return Node("gt", (Node("count", (tree.literal(1.0), condition)), ZERO))


def _over_rows(node: Node, scope: Scope, option: str) -> Node:
    """A condition holds if it does on any row. Amounts are added up, and levels averaged."""
    kind = scope.kind(node)
    column = (
        scope.columns.table.get(node.value)
        if node.operation == "name" and kind != "truth"
        else None
    )
    if column and option == "conversions" and (kind != "number" or v.is_id(column.name)):
        return any_row(Node("not", (Node("is", (node,)),)))
    is_yes_no = kind == "truth" or bool(column and column.flag and v.is_conversion(column.name))
    if option == "conversions" or (is_yes_no and option != "value"):
        return any_row(node)
    is_a_level = not is_yes_no and all(v.mentions(name, v.LEVELS) for name in node.names)
    return Node("avg", (node, EVERY_ROW)) if is_a_level else _total(node)


def _subject(node: Node, scope: Scope) -> str | None:
    """Name what grows with the metric, if that is plain, so that its direction can be told."""
    operation, parts = node.operation, node.parts
    if operation == "name":
        return str(node.value)
    if operation in ("gt", "gte") and not parts[1].names:
        return _subject(parts[0], scope)
    if operation in ("eq", "in") and isinstance(parts[1].value, str) and len(parts) == 2:
        return parts[1].value
    if operation in ("sum", "count") and parts[1] != EVERY_ROW:
        is_of_an_event = scope.event is not None and (
            scope.event.name in parts[1].names or parts[1].operation == "name"
        )
        if operation == "count" or is_of_an_event:
            return _subject(parts[1], scope)
    if node.is_aggregate or operation in ("div", "coalesce", "least", "greatest", "round"):
        return _subject(parts[0], scope)
    return "a formula" if node.names else None


def value_on_rows(aggregate: Node, rows: Scope) -> nw.Expr:
    """What each row gives to an aggregate; null if it gives nothing."""
    argument, condition = aggregate.parts
    if aggregate.operation == "count":
        is_counted = (
            rows.truth(argument)
            if argument.operation == "name" and rows.kind(argument) == "truth"
            else None
        )
        if is_counted is None and argument.names:
            is_counted = ~rows.truth(Node("is", (argument,)))
        value = rows.everywhere(1.0) if is_counted is None else nw.when(is_counted).then(1.0)
    elif rows.kind(argument) == "truth" and aggregate.operation == "sum":
        value = nw.when(rows.truth(argument)).then(1.0)
    else:
        value = rows.number(argument) if argument.names else rows.everywhere(argument.value)
    if condition != EVERY_ROW:
        value = nw.when(rows.truth(condition)).then(value)
    return value.cast(nw.Float64)


def value_of_unit(node: Node, units: Scope) -> nw.Expr:
    return as_number(units.truth(node)) if units.kind(node) == "truth" else units.number(node)
