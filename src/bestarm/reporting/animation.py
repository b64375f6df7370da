"""One bandit run as a GIF, or as a page with a play button and a slider."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import vl_convert
from rich.cells import cell_len

from bestarm.analysis.curves import Curves, beta_curves
from bestarm.analysis.scales import scale_of
from bestarm.core.errors import InputError, check_whole
from bestarm.core.parallel import progress_bar
from bestarm.core.saving import check_suffix, write_atomically
from bestarm.core.tally import Tally
from bestarm.core.wording import number
from bestarm.policies import traits_of
from bestarm.reporting.charts import arms, parts
from bestarm.reporting.charts.parts import Spec
from bestarm.reporting.pages import svg_of, templates
from bestarm.simulation import Simulation
from bestarm.simulation.results import PolicyRuns

_FRAME_MILLISECONDS, _LAST_MILLISECONDS = 160, 2500


def animate(
    simulation: Simulation,
    path: str | os.PathLike[str],
    policy: str | None = None,
    *,
    frames: int = 60,
) -> Path:
    """Show one run: the posteriors narrowing, the arm just pulled, and the cost and return so far.

    Args:
        simulation: A simulation made with `history=True`.
        path: A `.gif`, or an `.html` page with a play button and a slider.
        policy: Whose first run to show. By default, the last policy's.
        frames: About how many frames to draw, however long the run is.
    """
    suffix = check_suffix(path, ".gif", ".html", ".htm")
    if not isinstance(simulation, Simulation) or (runs := simulation.one(policy)).history is None:
        raise InputError("There is no run to show. Simulate with history=True.")
    # Frames are closest at the start, where a trial teaches the most.
    steps = np.linspace(0, 1, min(check_whole(frames, "frames", 2, 1000), simulation.trials))
    ends = np.arange(1, steps.size + 1) + np.rint(
        (simulation.trials - steps.size) * steps**2.2
    ).astype(np.int64)
    ends[-1] = simulation.trials
    draw = (
        (lambda spec: vl_convert.vegalite_to_png(spec, allowed_base_urls=[]))
        if suffix == ".gif"
        else svg_of
    )
    drawn: list[bytes | str] = []
    with progress_bar("Drawing", lambda: len(drawn) / len(ends)) as show:
        for spec in _frames(simulation, runs, ends):
            drawn.append(draw(spec))
            show()
    if suffix == ".gif":
        write_atomically(path, _gif([frame for frame in drawn if isinstance(frame, bytes)]))
    else:
        page = templates().get_template("animation.html")
        write_atomically(
            path,
            page.render(frames=drawn, policy=runs.name, pause=_FRAME_MILLISECONDS).encode(
                errors="replace"
            ),
        )
    return Path(path)


def _frames(simulation: Simulation, runs: PolicyRuns, ends: np.ndarray) -> Iterator[Spec]:
    assert runs.history is not None
    names, whole = parts.labels(simulation.arms), runs.history.tally_at(ends)
    so_far = [
        replace(whole, periods=whole.periods[:end], cells=whole.cells.select(slice(end)))
        for end in range(1, len(ends) + 1)
    ]
    traits = traits_of(runs.policy)

    def curves(tally: Tally) -> Curves:
        tally = tally.faded(traits.half_life)
        if not tally.is_rate:
            return scale_of(tally).curves()
        a, b = traits.prior
        return beta_curves(
            a + tally.arm_total, b + np.maximum(tally.arm_visitors - tally.arm_total, 0)
        )

    # One scale for all frames: wide enough for the well-tried arms, a third of the way in and at the end.
    shown = [
        curves(t).values[t.arm_visitors >= np.median(t.arm_visitors)]
        for t in (so_far[len(ends) // 3], whole)
    ]
    values = np.concatenate([*(part.ravel() for part in shown), simulation.true_rates])
    low, high = parts.padded(values.min(), values.max())
    domain = [max(low, 0), min(high, 1)] if simulation.is_rate else [low, high]
    x = parts.measure(
        "value",
        arms.outcome_axis(simulation.is_rate),
        simulation.is_rate,
        domain=domain,
        nice=False,
    )
    bottoms = np.arange(len(names))[::-1]
    for end, tally in zip(ends.tolist(), so_far, strict=True):
        pulled, reward = int(runs.history.arms[end - 1]), float(tally.total.sum())
        counts = zip(tally.arm_total, tally.arm_visitors, strict=True)
        notes = [
            f"{s:,.0f} of {n:,.0f}" if tally.is_rate else f"{n:,.0f} trials" for s, n in counts
        ]
        layers, height = arms.ridges(
            names, curves(tally), x, notes, strong=np.arange(len(names)) == pulled
        )
        y = layers[0]["encoding"]["y"]
        band = {"top": bottoms[pulled] + 1, "bottom": bottoms[pulled]}
        truth = {"value": simulation.true_rates, "top": bottoms + 0.45, "bottom": bottoms}
        layers.insert(
            0, parts.layer({"type": "rect", "color": "#f0f0f0"}, band, y=y, y2={"field": "bottom"})
        )
        layers.append(
            parts.layer({"type": "rule", "strokeWidth": 2}, truth, x=x, y=y, y2={"field": "bottom"})
        )
        cost = f"Cost {simulation.cost * end:,.10g}, return" if simulation.cost else "Return"
        subtitle = [
            f"{cost} {reward:,.{0 if tally.is_rate else 1}f}, or {number(reward / end, 2)} a trial",
            "Shaded: the arm just pulled. Ticks: true values at the end.",
        ]
        spec = parts.figure(f"Trial {end:,} of {simulation.trials:,}", subtitle, layers, height)
        # A fixed frame, or the picture would jump as the labels change.
        left = 30 if parts.are_long(names) else 30 + int(7.5 * max(map(cell_len, names)))
        sides = {
            "left": left,
            "right": 50 + 16 * len(f"{simulation.trials:,}"),
            "top": 72,
            "bottom": 45,
        }
        yield spec | {
            "autosize": "none",
            "padding": sides,
            "title": spec["title"] | {"frame": "group"},
        }


def _gif(frames: list[bytes]) -> bytes:
    from PIL import Image

    pictures = [Image.open(io.BytesIO(frame)).convert("RGB") for frame in frames]
    # One palette for all frames, so that only what changes is stored.
    samples = pictures[:: max(len(pictures) // 12, 1)]
    sheet = Image.fromarray(np.concatenate([np.asarray(picture) for picture in samples]))
    palette = sheet.quantize(96, Image.Quantize.FASTOCTREE)
    first, *rest = (
        picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures
    )
    durations, file = [_FRAME_MILLISECONDS] * len(rest) + [_LAST_MILLISECONDS], io.BytesIO()
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
    )
    return file.getvalue()
