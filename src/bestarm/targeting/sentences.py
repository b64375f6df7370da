"""Amounts and gains, as the three results of this package word them."""

from bestarm.core.wording import level, number, percent


def amount(value: float, is_rate: bool) -> str:
    return percent(value, 3) if is_rate else number(value)


def change(value: float, is_rate: bool) -> str:
    """A change in a rate is given for a thousand people, as a share of a share is easily misread."""
    return f"{'+' * (value > 0)}{number(1000 * value if is_rate else value, 3)}"


def change_with_range(value: float, ends: tuple[float, float], is_rate: bool, alpha: float) -> str:
    own, low, high = (change(part, is_rate) for part in (value, *ends))
    return f"{own} {'per 1,000' if is_rate else 'a person'} ({level(alpha)} range {low} to {high})"
