"""Reads strategies of earlier formats. The rules of versions 1 and 2 become the prior."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mml_core.arrays import checked_array
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness import stored, terms
from mml_manager.learners.staleness.curves import FAILURE, PEAK, SUCCESS, UNSEEN, WAIT
from mml_manager.learners.staleness.hazards import Hazards
from mml_manager.learners.staleness.history import STEP, History

NO_EPISODES = 512  # the horizon that those versions stored for a task without episodes
CONVINCING = 2.4  # the evidence from which they favoured some modules without a rule
SURE = 0.9  # the chance that is given to an old rule


def upgraded(state: dict[str, Any], version: int, modules: int) -> dict[str, Any]:
    """The state in today's format. Raises KeyError, TypeError or ValueError if it is damaged."""
    return _from_histories(state, modules) if version == 3 else _from_rules(state, version, modules)


def _from_histories(state: dict[str, Any], modules: int) -> dict[str, Any]:
    """Version 3 had a history for each task, and lacked the last curves of each kind of ending."""
    log, step = History.empty(modules), np.dtype(STEP.descr[:-2])
    regression = dict(state["regression"])
    regression["tasks"] = [dict(task) for task in regression["tasks"][: hyper.MOST_TASKS + 2]]
    for number, task in enumerate(regression["tasks"]):
        steps = TypeAdapter(stored.Steps).validate_python(task.pop("steps", 0))
        history = stored.unpacked(task.pop("history", ""), steps, modules, step)
        history.steps["task"] = number
        log += history
    shares = (np.bincount(log.steps["granted"] + 1, minlength=modules + 1)[1:] + 1) / (
        log.length + modules
    )
    deadlines = [place for place, curve in enumerate(FAILURE.all) if curve.form == "deadline"]
    for task in state["hazards"]["tasks"] if modules else ():
        for kind, curves, late in zip(
            task["endings"], (FAILURE, SUCCESS), (deadlines, []), strict=True
        ):
            if clocks := kind["clocks"]:
                clocks = checked_array(clocks, len(clocks), modules, PEAK)
                kind["clocks"] = np.dstack([clocks, clocks[..., WAIT] % UNSEEN])
            known = len(curves.all) - len(late) - 1
            for name in ("posterior", "inherited", "exposure"):
                old = checked_array(kind[name], len(kind[name]), modules, known)
                kind[name] = np.pad(old, ((0, 0), (0, 0), (0, len(late) + 1)))
            # The exposure of the new curves was not kept, so these are its nearest estimates.
            kind["exposure"][..., known:-1] = old[..., late]
            kind["exposure"][..., -1] = np.outer(kind["steps"], shares)
    return state | {"regression": regression | {"steps": log.length, "log": stored.packed(log)}}


def _from_rules(state: dict[str, Any], version: int, modules: int) -> dict[str, Any]:
    summary, rules = state["summary"], list(state["rules"])
    optimism = float(checked_array(summary["optimism"]))
    if version == 2 and state["focus_evidence"] > CONVINCING:
        for module, chance in enumerate(checked_array(state["chances"], modules).tolist()):
            if chance > 0.5:
                term = {"kind": "neglect", "module": module, "shape": ["square", modules]}
                rules.append({"term": term, "weight": -50 * chance * optimism / modules})
    hazards = Hazards(modules)
    if summary["horizon"] < NO_EPISODES:
        outcomes = hazards.tasks[None]
        outcomes.inherited_stake = optimism
        outcomes.kinds[0].inherited = _hazards(list(filter(_is_neglect, rules)), modules)
        rules = [rule for rule in rules if not _is_neglect(rule)]
    grants, context, _, hinted, run_time, *_ = checked_array(state["turns"], 7, modules)
    effects = _effects(rules)
    task = {
        "effects": effects,
        "inherited": effects,
        "weights": [[term, weight] for term, (_, weight, _) in effects],
        "timing": _timing(rules),
        "error": 2 * optimism,
    }
    library = _effects([rule for strategy in state["library"] for rule in strategy])
    return {
        "priors": {
            "sums": np.array([grants, grants * run_time, grants * context, hinted]).tolist()
        },
        "hazards": hazards.state(),
        "regression": {"tasks": [task] if effects else [], "library": library[: hyper.SHORTLIST]},
    }


def _is_neglect(rule: dict[str, Any]) -> bool:
    return bool(rule["term"]["kind"] == "neglect" and rule["weight"] < 0)


def _hazards(rules: list[dict[str, Any]], modules: int) -> Any:
    """Each rule goes to the curve of its form. A deadline is never made later."""
    chances, costs = inherited = np.zeros((2, modules, len(FAILURE.all)))
    for rule in rules:
        (form, steps), module = rule["term"].get("shape", ("step", 1)), _module(rule, modules)
        form = {"step": "deadline", "pulse": "deadline", "ramp": "linear"}.get(form, form)
        places = [place for place, curve in enumerate(FAILURE.all) if curve.form == form]
        place = max([p for p in places if FAILURE.all[p].steps <= steps] or [min(places)])
        scale = max(steps, 1) ** {"linear": 1, "square": 2}.get(form, 0)
        chances[module, place] = 1
        costs[module, place] -= rule["weight"] / scale
    chances *= SURE / chances.sum(axis=1, keepdims=True).clip(1)
    return inherited


def _module(rule: dict[str, Any], modules: int) -> slice:
    module = rule["term"].get("module", -1)
    if not -1 <= module < modules:
        raise ValueError(f"a rule is for module {module}, of {modules}")
    return slice(None) if module < 0 else slice(module, module + 1)


def _effects(rules: list[dict[str, Any]]) -> list[Any]:
    weights: terms.Weights = {}
    for rule in rules:
        if found := _term(rule["term"]):
            weights[found[0]] = weights.get(found[0], 0.0) + found[1] * rule["weight"]
    return [[term, [SURE, w, abs(w) / 3]] for term, w in weights.items() if w]


def _term(old: dict[str, Any]) -> tuple[terms.Term, float] | None:
    """The nearest term of the regression, and the factor on the weight.

    Signs of reward changed no choice, and rules on a module's recent reward have no successor.
    """
    kind, factor, module = old["kind"], old.get("factor", "one"), old.get("module", -1)
    (form, steps), who = old.get("shape", ("step", 1)), (module,) if module >= 0 else ()
    if kind in ("order", "run", "runs"):
        order = [m for m in old.get("order") or who * min(old["length"], 99) if m >= 0]
        if len(order) > 1:
            return terms.Term(terms.ORDER, 0, tuple(order[-hyper.LONGEST_ORDER :])), 1.0
        return terms.Term("grant", 0, tuple(order)), 1.0
    if kind == "wish" or factor in ("last", "usual"):
        return None
    if kind == "grant" and factor in ("activity", "hint"):
        return terms.Term(factor, 0, who), 1.0
    if kind == "grant" and steps <= 1:
        return terms.Term("grant", 0, who), 1.0
    if kind == "neglect" and form in ("ramp", "square"):
        return terms.Term("staleness", 0, who), -terms.AGE_UNIT / max(steps, 1)
    by_form = {"step": "deadline", "pulse": "alarm"}
    family = "recharge" if kind == "grant" else by_form.get(form, "staleness")
    known = [curve.parameter for curve in terms.FAMILIES[family] if curve.parameter]
    nearest = max([each for each in known if each <= steps] or [min(known)])
    return terms.Term(family, nearest, who), 1.0 if kind == "grant" else -1.0


def _timing(rules: list[dict[str, Any]]) -> tuple[int, int, bool]:
    """That of the surest rule: the delay, the steps that it is spread over, and if it is a lump."""
    causes = [rule for rule in rules if rule["term"]["kind"] != "wish"]
    surest: Any = max(causes, key=lambda rule: rule.get("evidence", 0), default={"term": {}})
    first, last = surest["term"].get("delay", (0, 0))
    return (0, 1, True) if first < 0 else (min(first, hyper.LONGEST_DELAY), last - first + 1, False)
