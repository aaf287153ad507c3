"""The regression's effects as findings."""

from collections.abc import Sequence

from mml_manager.learners.base import Finding
from mml_manager.learners.staleness.fitting import Posterior
from mml_manager.learners.staleness.terms import AGE_UNIT, ORDER, SHARP, SMOOTH

# By family, and by whether the term has a number of steps.
PHRASES = {
    ("grant", False): "for a grant to {who}",
    ("activity", False): "for a grant to {who}, times its activity",
    ("hint", False): "for a grant to {who}, times its hint",
    ("recharge", False): "for a grant to {who}, for each step that it has waited",
    ("recharge", True): "for a grant to {who}, building up over about {steps} steps of waiting",
    ("staleness", False): "in each step, for each step that {who} has waited",
    ("staleness", True): "in each step while {who} waits, building up over about {steps} steps",
    ("observation", False): "in each step, for each step since {who} last reported",
    ("observation", True): "in each step after {who} reports, building up over about {steps} steps",
    ("deadline", True): "for each step in which {who} has had no grant for {steps} steps",
    ("alarm", True): "when {who} has had no grant for exactly {steps} steps",
    ("activity sign", False): "while {who} asks, whether or not it is granted",
    ("hint sign", False): "while {who} is hinted at, whether or not it is granted",
    (ORDER, False): "for grants to {who}, in that order",
}
COSTS = ("staleness", "observation", *SHARP)


def findings(posterior: Posterior, task: str | None, names: Sequence[str]) -> list[Finding]:
    """Returns the effects that are at least 4 standard deviations from 0, the surest first.

    `posterior` is the fit for `task`, which is None for all tasks. `names` are the modules'.
    """
    found, (delay, width, _) = [], posterior.timing
    when = f", {delay} steps later" if delay else f", within {width} steps" if width > 1 else ""
    for (family, steps, modules), (chance, mean, deviation) in posterior.effects.items():
        if chance > 0.95 and abs(mean) > 4 * deviation:
            unit = (-1 if family in COSTS else 1) / (
                AGE_UNIT if family in SMOOTH and not steps else 1
            )
            mean, margin = unit * mean, 1.96 * abs(unit) * deviation
            who = tuple(names[module] for module in modules)
            what = PHRASES[family, steps > 0].format(
                who=", ".join(who) or "any module", steps=steps
            )
            sentence = f"{mean:+.3g} ± {float(f'{margin:.1g}'):g} {what}{when}"
            if modules and any(t.family == family and not t.modules for t in posterior.effects):
                sentence += ", on top of what holds for any module"
            sentence = sentence if task is None else f"In task {task!r}: {sentence}"
            found.append(Finding(family, who, task, mean, mean - margin, mean + margin, sentence))
    return sorted(found, key=lambda each: (each.high - each.low) / abs(each.effect))
