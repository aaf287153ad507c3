"""All that the learner does to find out: how much, in which blocks, and what comes of it."""

from statistics import fmean

import numpy as np

from mml_manager.learners.base import Floats
from mml_manager.learners.default.agenda import Agenda, Shares, Trust, Use
from mml_manager.learners.default.blocks import Blocks
from mml_manager.learners.default.focus import Focus, Probe
from mml_manager.learners.default.knowledge import Knowledge
from mml_manager.learners.default.terms import Rule, surest_cause
from mml_manager.learners.default.trials import Trials
from mml_manager.learners.default.turns import Turns

WHILE_PAID_OFTEN, WHILE_PAID_RARELY = Shares(0.58, 0.15), Shares(0.58, 0.35)
WHILE_PAID_BY_EPISODE = Shares(0.23, 0.8)
LEAST, LEAST_UNTIL_ALL_WERE_HELD = Shares(0.03, 0.01), Shares(0.17, 0.01)
WHILE_STUCK, WHILE_STUCK_AMONG_MANY = Shares(0.7, 0.15), Shares(0.3, 0.6)
FEW_MODULES = 6  # among these, shuffles soon meet an order that pays, and a focus changes little
IN_TRIALS, IN_TRIALS_WHILE_STUCK = 0.6, 0.95  # of the decisions in a block of trials
FAVOUR, FAVOUR_WHILE_STUCK = 0.9, 0.98  # of the turns in a block of focus
SETTLING = 200  # turns of each module, after which the shares have halved
LAGS_IN_A_BLOCK = 4
BY_PAY_ALONE = 1000  # decisions; a tight budget may not allow many more
WITH_HINTS = 0.3
WHILE_CONTENT = 0.5


class Explorer:
    """`judged` is set once a reward or the end of an episode shows that somebody is watching."""

    def __init__(self, knowledge: Knowledge, turns: Turns, rng: np.random.Generator) -> None:
        self._knowledge, self._turns, self._rng = knowledge, turns, rng
        self.blocks, self.agenda, self.trials = Blocks(), Agenda(rng), Trials(rng)
        self.focus = Focus(turns.weights, rng)
        self.judged = False
        self.has_acted = False  # asked in this block; a recording's outcomes tell nothing here
        self._favoured: list[int] = []
        self._surest: Rule | None = None
        self._least_decisions = len(turns.weights)

    def count(self, reward: float, steps: int, ended: bool) -> bool:
        """Takes one decision, held for `steps`. True if that ended a block."""
        episodic = self.blocks.episodic
        is_over = self.blocks.count(reward, steps, ended, self._least_decisions)
        if episodic != self.blocks.episodic:
            self.agenda.forget()
            self._forget_focus()
        if is_over:
            outcome = self.blocks.close(*self._knowledge.summary.believable)
            if self.has_acted:
                self._judge(outcome)
        return is_over

    def begin_block(self, offers_rules: bool, goes_by_pay: bool) -> None:
        stuck = self._knowledge.summary.stuck and not goes_by_pay
        shares = self._shares(stuck)
        if goes_by_pay:
            is_early = self._knowledge.experience < BY_PAY_ALONE
            shares = Shares(LEAST.trials if is_early else shares.trials, 0.0)
        agenda, self.has_acted = self.agenda, False
        agenda.choose_use(shares)
        agenda.choose_trust(self._offered(offers_rules))
        if goes_by_pay:
            agenda.trust = Trust.RULES
        intensity = IN_TRIALS
        if stuck:
            are_few = len(self._turns.weights) <= FEW_MODULES
            in_rounds = are_few or not self.judged or self._rng.random() < 0.5
            intensity = 1.0 if in_rounds else IN_TRIALS_WHILE_STUCK
        self.trials.begin_block(
            shares.trials * intensity, intensity * (agenda.use == Use.TRIALS), self._knowledge.rules
        )
        favoured = self.focus.draw(self._turns.weights, stuck) if agenda.use == Use.FOCUS else None
        if favoured is not None and favoured.any():
            self._favoured = favoured.nonzero()[0].tolist()
            self._tilt((FAVOUR_WHILE_STUCK if stuck else FAVOUR) * favoured / favoured.sum())
        else:
            self._make_plain()

    def settle(self, offers_rules: bool) -> None:
        """The rest of the block goes by the best that is known."""
        self.agenda.use = Use.PLAIN
        self.agenda.choose_trust(self._offered(offers_rules), drawn=False)
        self._make_plain()

    def note_revision(self) -> None:
        before, surest = self._surest, surest_cause(self._knowledge.rules)
        if surest and (not before or surest.evidence > 2 * before.evidence):
            self.agenda.forgive_rules()
            self._surest = surest
        # A block must be long enough for each module's turn, and for most of its own reward.
        lag = surest.term.delay.last if surest else 0
        self._least_decisions = max(len(self._turns.weights), LAGS_IN_A_BLOCK * lag)

    def note_change(self) -> None:
        """The task has changed. The focus is dropped if it now pays less than random ones did."""
        self._surest = None
        plain, probes = self.agenda.latest_plain, self.focus.probes
        if plain and probes and fmean(plain) < fmean(probe.outcome for probe in probes):
            self._forget_focus()

    def _judge(self, outcome: float) -> None:
        agenda = self.agenda
        agenda.judge(outcome)
        if self._favoured:
            self.focus.probes.append(Probe(self._favoured, outcome))
            self.focus.infer(self._turns.weights)
        elif agenda.is_content and not agenda.is_good(outcome):
            self._knowledge.hasten()
        self._knowledge.is_relaxed = self.blocks.episodic and agenda.is_content

    def _shares(self, stuck: bool) -> Shares:
        episodic, turns = self.blocks.episodic, self._turns
        self.trials.holds_only = False
        if stuck and not self.judged:
            return Shares(1.0, 0.0)
        if stuck:
            among_many = episodic and len(turns.weights) > FEW_MODULES
            return WHILE_STUCK_AMONG_MANY if among_many else WHILE_STUCK
        wanted = WHILE_PAID_BY_EPISODE if episodic else WHILE_PAID_RARELY
        tolerated = self.agenda.tolerated(WHILE_PAID_OFTEN if turns.is_paid_often else wanted)
        settling = 1 + self._knowledge.experience / (max(1, turns.weights.sum()) * SETTLING)
        least = LEAST if self.trials.rounds > 1 or episodic else LEAST_UNTIL_ALL_WERE_HELD
        self.trials.holds_only = least != LEAST and tolerated.trials / settling < least.trials
        scale = WITH_HINTS if turns.has_hints else 1.0
        if self._knowledge.is_relaxed:
            scale *= WHILE_CONTENT
        pairs = zip(tolerated, least, strict=True)
        return Shares(*(scale * max(share / settling, floor) for share, floor in pairs))

    def _offered(self, offers_rules: bool) -> list[Trust]:
        return [Trust.FOCUS] * (self.focus.tilt > 0) + [Trust.RULES] * offers_rules

    def _make_plain(self) -> None:
        self._favoured = []
        if self.agenda.use == Use.FOCUS:
            self.agenda.use = Use.PLAIN
        self._tilt(np.zeros(len(self._turns.weights)))

    def _tilt(self, favours: Floats) -> None:
        focus = self.focus
        if self.agenda.trust > Trust.TURNS and focus.tilt:
            favours = (
                favours + focus.tilt * (1 - favours.sum()) * focus.chances / focus.chances.sum()
            )
        self._turns.tilt(favours)

    def _forget_focus(self) -> None:
        self.focus, self._favoured = Focus(self._turns.weights, self._rng), []
