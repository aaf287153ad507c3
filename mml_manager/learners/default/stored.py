"""The learner's part of a strategy file. Rules are stored with named fields, to be read."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_serializer

from mml_manager.learners.default.focus import MOST_PROBES, Probe
from mml_manager.learners.default.knowledge import Summary
from mml_manager.learners.default.library import MOST_STRATEGIES
from mml_manager.learners.default.outcomes import REMEMBERED
from mml_manager.learners.default.search import LONGEST_DELAY
from mml_manager.learners.default.terms import (
    ANY,
    FACTORS,
    LARGEST,
    LONGEST_ORDER,
    LONGEST_RUN,
    LUMP,
    SHAPES,
    START,
    Rule,
    Term,
)

Amount = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
MOST_STORED_RULES = 200
LARGEST_IN_RULES = 1e100


def _is_sound(rule: Rule, modules: int) -> bool:
    term = rule.term
    by_kind = {
        "order": 2 <= len(term.order) <= LONGEST_ORDER and min(term.order[1:]) >= 0,
        "wish": term.factor in ("activity", "hint"),
        "neglect": term.factor in FACTORS[:3],
        "grant": True,
    }
    is_run = term.module >= 0 and 2 <= term.length <= LONGEST_RUN
    return (
        by_kind.get(term.kind, is_run)
        and (term.kind not in by_kind or term.length == 0)
        and ANY <= term.module < modules
        and all(module == START or 0 <= module < modules for module in term.order)
        and term.shape in SHAPES
        and (term.delay == LUMP or 0 <= term.delay.first <= term.delay.last <= LONGEST_DELAY)
        and 1 / LARGEST_IN_RULES < abs(rule.anchor) < LARGEST_IN_RULES
        and abs(rule.weight) < LARGEST_IN_RULES
        and 0 <= rule.evidence < LARGEST_IN_RULES
        and 0 <= rule.support < LARGEST_IN_RULES
    )


def _named(rule: Rule) -> dict[str, Any]:
    defaults = Term._field_defaults
    term = {key: value for key, value in rule.term._asdict().items() if value != defaults.get(key)}
    return {**rule._asdict(), "term": term}


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    rules: list[Rule] = Field(max_length=MOST_STORED_RULES)
    library: list[list[Rule]] = Field(max_length=MOST_STRATEGIES)
    summary: Summary
    informed: bool
    experience: NonNegativeInt = Field(le=2**62)
    rounds: NonNegativeInt
    ask_rates: list[float]
    turns: list[list[float]]
    payoffs: list[list[float]]
    probes: list[Probe] = Field(max_length=MOST_PROBES)
    chances: list[float]
    focus_evidence: float
    outcomes: list[Annotated[list[Amount], Field(max_length=REMEMBERED)]] = Field(
        min_length=6, max_length=6
    )
    episodic: bool  # whether an outcome is the reward of an episode, or of a step

    @field_serializer("rules")
    def _name_rules(self, rules: list[Rule]) -> list[dict[str, Any]]:
        return list(map(_named, rules))

    @field_serializer("library")
    def _name_library(self, library: list[list[Rule]]) -> list[list[dict[str, Any]]]:
        return [list(map(_named, rules)) for rules in library]

    @classmethod
    def of(cls, state: dict[str, Any], modules: int) -> Self:
        stored = cls.model_validate(state)
        stored._check(modules)
        return stored

    def _check(self, modules: int) -> None:
        low, high = self.summary.believable
        typical = self.summary.base_reward, self.summary.poor_reward
        if low > min(high, LARGEST) or high < -LARGEST or max(map(abs, typical)) > LARGEST:
            raise ValueError("its summary of the reward makes no sense")
        for favoured, outcome in self.probes:
            if (
                not (favoured and 0 <= min(favoured) <= max(favoured) < modules)
                or abs(outcome) > LARGEST
            ):
                raise ValueError(f"this probe makes no sense: {favoured}, {outcome}")
        for rules in (self.rules, *self.library):
            if len({rule.term for rule in rules}) < len(rules):
                raise ValueError("a rule is listed twice")
            for rule in rules:
                if not _is_sound(rule, modules):
                    raise ValueError(f"this rule makes no sense: {_named(rule)}")
