"""Rules as sentences."""

from collections.abc import Sequence

from mml_manager.learners.default.focus import Focus
from mml_manager.learners.default.terms import ANY, FLAT, LUMP, NOW, OLDEST, START, Rule, Term

FACTOR_WORDS = {
    "one": "",
    "activity": ", times its activity",
    "hint": ", times its hint",
    "doubt": ", times memory's doubt",
    "last": ", times its latest rewards",
    "usual": ", times its usual reward",
}
CLOCK_WORDS = {"age": "has had no grant", "wait": "has waited", "pending": "has asked in vain"}


def _event(term: Term, names: Sequence[str]) -> str:
    who = "a module" if term.module == ANY else names[term.module]
    if term.kind == "order":
        order = ("the start" if module == START else names[module] for module in term.order)
        return f"for the order {', '.join(order)}"
    if term.length:
        return (
            f"for {'every' if term.kind == 'runs' else 'the first'} {term.length} in a row to {who}"
        )
    if term.kind == "wish":
        return f"is foretold by the {term.factor} of {who}, granted or not"
    form, steps = term.shape
    how_long = f"for {steps} steps" if form == "step" else f"({form} over {steps} steps)"
    if form == "pulse":
        how_long = f"for exactly {steps} steps"
    if term.shape == ("step", OLDEST):
        how_long = "for long, or in this episode"
    if term.kind == "neglect":
        event = f"for each step in which {who} {CLOCK_WORDS[term.clock]} {how_long}"
    else:
        event = f"for a grant to {who}" + (
            "" if term.shape == FLAT else f" that has had none {how_long}"
        )
    return event + FACTOR_WORDS[term.factor]


def sentence(rule: Rule, names: Sequence[str]) -> str:
    first, last = delay = rule.term.delay
    late = f", {first} decisions later" if first == last else f", {first} to {last} decisions later"
    when = {NOW: "", LUMP: ", paid at the end"}.get(delay, late)
    return f"{rule.weight:+.3g} {_event(rule.term, names)}{when} (evidence {rule.evidence:.0f})"


def focus_sentence(focus: Focus, names: Sequence[str]) -> list[str]:
    likely = [name for name, chance in zip(names, focus.chances, strict=True) if chance > 0.5]
    if not (focus.tilt and likely):
        return []
    return [
        f"More reward when most turns go to {', '.join(likely)} (evidence {focus.evidence:.0f})"
    ]
