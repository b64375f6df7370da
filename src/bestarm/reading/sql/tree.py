"""The tree of an expression, with only the operations that are allowed."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bestarm.core.errors import InputError
from bestarm.core.wording import listing, shorten

MAX_LENGTH, MAX_DEPTH = 4000, 60
AGGREGATES = ("sum", "count", "avg", "max", "min", "quantile")
FUNCTIONS = (
    "abs", "ceil", "coalesce", "floor", "greatest", "least", "length", "ln", "lower", "nullif",
    "round", "sqrt", "trim", "upper",
)  # fmt: skip
_OPERATORS = (
    "add", "sub", "mul", "div", "neg", "eq", "neq", "gt", "gte", "lt", "lte", "and", "or", "not",
    "like", "ilike", "in",
)  # fmt: skip


class Node(NamedTuple):
    """An operation on `parts`. A "name" or a "literal" has a `value`, and a quantile its share.

    An aggregate's parts are its argument and its filter; a "case" has a condition, then two values.
    """

    operation: str
    parts: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def names(self) -> list[str]:
        return [node.value for node in self.walk() if node.operation == "name"]

    @property
    def is_aggregate(self) -> bool:
        return self.operation in AGGREGATES

    @property
    def has_aggregate(self) -> bool:
        return any(node.is_aggregate for node in self.walk())


def name(text: str) -> Node:
    return Node("name", value=text)


def literal(value: Any) -> Node:
    return Node("literal", value=value)


EVERY_ROW = literal(True)


def parsed(text: str) -> Node:
    import sqlglot

    if len(text) > MAX_LENGTH:
        raise InputError(
            f"An expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
        )
    try:
        tree = sqlglot.condition(text)
        if ";" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):
            raise sqlglot.errors.ParseError("it has a semicolon")
        return _of(tree, 0)
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise InputError(
            f"{shorten(text)!r} is no column, and does not parse as one SQL expression. Write one such "
            "as spent > 0, with 'labels' in single quotes and \"names with spaces\" in double."
        ) from None


def _of(tree: Any, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise InputError(f"An expression is nested over {MAX_DEPTH} deep. Write a simpler one.")

    def of(part: Any) -> Node:
        return literal(None) if part is None else _of(part, depth + 1)

    kind, own = tree.key, tree.args
    if kind == "paren":
        return of(tree.this)
    if kind == "column":
        return name(".".join(part.name for part in tree.parts))
    if kind == "literal":
        return literal(tree.this if tree.is_string else float(tree.this))
    if kind in ("boolean", "null"):
        return literal(own.get("this"))
    if kind == "cast" and tree.to.is_type(*tree.to.TEMPORAL_TYPES, *tree.to.REAL_TYPES):
        return of(tree.this)  # as in DATE '2026-01-05'; all numbers are real already
    if kind == "is":
        test = of(tree.expression)
        found = Node("is", (of(tree.this),), test.value)
        return Node("not", (found,)) if own.get("negate") else found
    if kind == "between":
        ends = (
            Node("gte", (of(tree.this), of(own["low"]))),
            Node("lte", (of(tree.this), of(own["high"]))),
        )
        return Node("and", ends)
    if kind == "if":
        return Node("case", (of(tree.this), of(own["true"]), of(own.get("false"))))
    if kind == "case":
        return _case(tree, of)
    if kind == "filter" and (inner := of(tree.this)).is_aggregate:
        return inner._replace(parts=(inner.parts[0], of(tree.expression.this)))
    if aggregate := _aggregate(tree, of):
        return aggregate
    if kind in (*FUNCTIONS, *_OPERATORS) and not own.get("query"):
        found = Node(kind, tuple(map(of, tree.iter_expressions())))
        return Node("not", (found,)) if own.get("negate") else found
    raise InputError(
        f"{shorten(tree.sql())!r} is not allowed in an expression. There are operators, CASE, "
        f"{listing([*AGGREGATES, 'median', 'p95', *FUNCTIONS], most=30)}; and no subqueries."
    )


def _case(tree: Any, of: Any) -> Node:
    result: Node = of(tree.args.get("default"))
    for branch in reversed(tree.args["ifs"]):
        condition = of(branch.this)
        if tree.this is not None:
            condition = Node("eq", (of(tree.this), condition))
        result = Node("case", (condition, of(branch.args["true"]), result))
    return result


def _aggregate(tree: Any, of: Any) -> Node | None:
    kind, share = tree.key, None
    arguments = list(tree.iter_expressions())
    if kind == "anonymous" and (found := re.fullmatch(r"[pP](\d\d?)", tree.name)):
        kind, share = "quantile", int(found[1]) / 100
    elif kind == "median":
        kind, share = "quantile", 0.5
    elif kind == "quantile" and len(arguments) == 2:
        share = of(arguments.pop()).value
    if kind not in AGGREGATES or len(arguments) != 1:
        return None
    if kind == "quantile" and not (isinstance(share, float) and 0 < share < 1):
        raise InputError(
            f"{shorten(tree.sql())!r} needs a share between 0 and 1, as in quantile(x, 0.999)."
        )
    argument = literal(1.0) if arguments[0].key == "star" else of(arguments[0])
    return Node(kind, (argument, EVERY_ROW), share)
