"""What the admin does to an experiment. Each is a short write, with no statistics."""

import random

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from bestarm.core.wording import listing, percent
from bestarm.service import audience, personalizing
from bestarm.service.experiment import MAX_ARMS, PERSONALIZED, Arm, Experiment, Plan, State
from bestarm.service.refusals import Refusal, about
from bestarm.service.storage import experiments, history, locks
from bestarm.service.storage.experiments import Record

MAX_EXPERIMENTS = 10_000
_NEW_STATES = {
    "running": "Resumed.",
    "paused": "Paused: new visitors see {control}.",
    "rolled_back": "Rolled back: everyone sees {control}.",
    "finished": "Finished: everyone sees {rolled_out}.",
}


def create(connection: sa.Connection, plan: Plan, now: float, state: State = "running") -> None:
    locks.the_stream(connection)
    if experiments.count(connection) >= MAX_EXPERIMENTS:
        raise Refusal(
            409, f"A database holds at most {MAX_EXPERIMENTS:,} experiments. Delete some."
        )
    salt = random.randbytes(16).hex()
    experiment = Experiment(plan=plan, salt=salt, created=now, weights=[], state=state)
    experiment.weights = experiment.weighted([1.0] * len(plan.arms))
    try:
        record = experiments.add(connection, experiment)
    except IntegrityError:
        raise Refusal(
            409, f"The experiment {plan.key} exists already. Choose another key.", setting="key"
        ) from None
    settle(connection, record)
    arms = listing(experiment.names, most=MAX_ARMS)
    text = f"Created with the arms {arms}, {state}, for {percent(plan.traffic)} of the traffic."
    history.note(connection, record.id, "created", text, now)


def set_state(
    connection: sa.Connection, key: str, state: State, rolled_out: str | None, now: float
) -> None:
    locks.the_stream(connection)
    record = experiments.get(connection, key, lock=True)
    experiment = record.experiment
    if (experiment.state, experiment.rolled_out) == (state, rolled_out):
        return
    if rolled_out is not None:
        experiment.position(rolled_out)
    if rolled_out in experiment.retired and rolled_out in experiment.stopped:
        raise Refusal(
            409, f"{rolled_out} was stopped for harm. To roll it out anyway, restore it first."
        )
    if experiment.plan.personalizes and rolled_out == PERSONALIZED and not experiment.scorecard:
        raise Refusal(409, f"{PERSONALIZED} has learned nothing yet. Wait, or choose another arm.")
    if state == "paused" and experiment.state in ("rolled_back", "finished"):
        raise Refusal(409, "A pause would show earlier visitors their arms again. Resume first.")
    experiment.state, experiment.rolled_out = state, rolled_out
    settle(connection, record)
    text = _NEW_STATES[state].format(control=experiment.plan.control, rolled_out=rolled_out)
    history.note(connection, record.id, "state", text, now)


def delete(connection: sa.Connection, key: str, now: float) -> None:
    locks.everything(connection)
    experiments.delete(connection, key, now)


def settle(connection: sa.Connection, record: Record) -> None:
    """Save an experiment whose plan or state has changed, with its place in its layer.

    The stream's lock keeps two experiments from claiming the same slots.
    """
    experiment, plan = record.experiment, record.experiment.plan
    # One that is rolled back enrols nobody, so nothing may stand in the way of that.
    if plan.layer and experiment.state in ("running", "paused"):
        others = [
            own for own in experiments.in_layer(connection, plan.layer) if own.id != record.id
        ]
        taken = [slots for other in others for slots in other.experiment.slots]
        with about("layer"):
            experiment.slots = audience.claimed(plan, experiment.slots, taken)
    experiments.save(connection, record)
    experiments.index(connection, record)


def add_arm(arm: Arm, experiment: Experiment) -> str:
    """This and the next two return what goes into the history."""
    if arm.name.strip() in map(str.strip, _unfinished(experiment).names):
        mend = "Restore it, or choose" if arm.name in experiment.retired else "Choose"
        raise Refusal(409, f"The arm {arm.name} exists already. {mend} another name.")
    if len(experiment.names) == MAX_ARMS:
        raise Refusal(409, f"An experiment may have {MAX_ARMS} arms. Create a new one.")
    arm.weight = min(own.weight for own in experiment.plan.arms)
    experiment.plan.arms.append(arm)
    if experiment.plan.personalizes:
        personalizing.check(experiment.plan)
    return f"Added the arm {arm.name}."


def retire_arm(name: str, experiment: Experiment) -> str | None:
    _unfinished(experiment).position(name)
    if name == experiment.plan.control:
        raise Refusal(
            409, "The control cannot be retired, as retired arms fall back on it. Finish instead."
        )
    if name in experiment.retired:
        return None
    experiment.retired.append(name)
    return f"Retired the arm {name}."


def restore_arm(name: str, experiment: Experiment) -> str | None:
    _unfinished(experiment).position(name)
    if name not in experiment.retired:
        return None
    experiment.retired.remove(name)
    return f"Restored the arm {name}."


def _unfinished(experiment: Experiment) -> Experiment:
    if experiment.state == "finished":
        raise Refusal(409, f"The experiment {experiment.plan.key} is finished. Resume it first.")
    return experiment
