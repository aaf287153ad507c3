"""Small generated problems of attention. Each knows a good way to solve itself: its `expert`."""

import numpy as np

from mml_manager.learners.base import Floats


class Problem:
    """Every module asks all the time, and nothing matters. Subclasses give a reward of about 1."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        self.rng, self.modules = rng, modules
        self.ages = np.ones(modules)  # steps since the last grant
        self.activity: Floats = np.ones(modules)
        self.roles: list[int] = rng.permutation(modules).tolist()
        self.over = False  # set to end the episode

    def step(self, granted: int) -> float:
        reward = self.reward(granted)
        self.ages[granted] = 0
        self.ages += 1
        return reward

    def reward(self, granted: int) -> float:
        return 0.0

    def expert(self) -> int:
        return int((self.ages * (self.activity > 0)).argmax())

    def few(self, *values: float) -> Floats:
        """These values for some modules, and 0 for the rest."""
        spread = np.zeros(self.modules)
        spread[self.roles[: len(values)]] = values
        return spread


class Earners(Problem):
    """A grant earns a fixed reward."""

    def reward(self, granted: int) -> float:
        return self.few(1.0, 0.6, 0.3)[granted]

    def expert(self) -> int:
        return self.roles[0]


class Fading(Problem):
    """What three modules know goes stale, at a cost in every step."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.costs = self.few(1.0, 0.4, 0.15) / modules

    def reward(self, granted: int) -> float:
        stale = np.minimum(self.ages, 3 * self.modules)
        return self.costs[granted] * stale[granted] - self.costs @ stale

    def expert(self) -> int:
        return int((self.costs * self.ages * (self.ages + 1)).argmax())


class Equals(Fading):
    """All modules fade alike, so round robin is best."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.costs = np.full(modules, 2 / modules**2)


class Ripening(Problem):
    """A grant is rewarded for the news since the last, which levels off."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.most = self.few(2.0, 1.0, 1.0) + 0.05

    def reward(self, granted: int) -> float:
        return self.most[granted] * (1 - np.exp(-self.ages[granted] / 3))

    def expert(self) -> int:
        return int((self.most * (1 - (1 + self.ages / 3) * np.exp(-self.ages / 3))).argmax())


class Roaming(Ripening):
    """The modules that have news keep changing."""

    def reward(self, granted: int) -> float:
        if self.rng.random() < 0.02:
            pair = [
                self.rng.choice((self.most > 0.5).nonzero()[0]),
                self.rng.integers(self.modules),
            ]
            self.most[pair] = self.most[pair[::-1]]
        return super().reward(granted)


class Deadlines(Problem):
    """One module earns; two others must never wait too long."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.limits = {self.roles[1]: rng.integers(4, 7), self.roles[2]: rng.integers(7, 20)}

    def reward(self, granted: int) -> float:
        late = sum(self.ages[m] >= limit and m != granted for m, limit in self.limits.items())
        return 0.5 * (granted == self.roles[0]) - late

    def expert(self) -> int:
        slacks = sorted((limit - self.ages[m], m) for m, limit in self.limits.items())
        urgent = any(slack <= place for place, (slack, _) in enumerate(slacks))
        return slacks[0][1] if urgent else self.roles[0]


class Alarms(Deadlines):
    """The same, but a missed deadline is punished once, and again after each further wait."""

    def reward(self, granted: int) -> float:
        late = sum(self.ages[m] % limit == 0 and m != granted for m, limit in self.limits.items())
        return 0.5 * (granted == self.roles[0]) - 3.0 * late


class Tight(Problem):
    """No module may wait much longer than its turn, so round robin is best."""

    def reward(self, granted: int) -> float:
        return -float((np.delete(self.ages, granted) > self.modules).any())


class Slow(Problem):
    """One module is rewarded only for several steps in a row. Another earns a little at once."""

    lure = 0.2

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.needed, self.run = int(rng.integers(2, 6)), 0

    def reward(self, granted: int) -> float:
        self.run = self.run + 1 if granted == self.roles[0] else 0
        if self.run == self.needed:
            self.run = 0
            return float(self.needed)
        return self.lure * (granted == self.roles[1])

    def expert(self) -> int:
        return self.roles[0]


class OnlySlow(Slow):
    """Round robin never sees a reward."""

    lure = 0.0


class Chain(Problem):
    """One module is rewarded once for each grant to another in the last few steps."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.within = rng.choice([1, 3, 100])

    def _is_ready(self) -> bool:
        first, second = self.ages[self.roles[:2]]
        return first < second and first <= self.within

    def reward(self, granted: int) -> float:
        return 2.0 * (granted == self.roles[1] and self._is_ready())

    def expert(self) -> int:
        return self.roles[int(self._is_ready())]


class Graded(Problem):
    """Three modules earn as much as they ask. The others ask loudly, and give nothing."""

    def reward(self, granted: int) -> float:
        honest = self.few(1.0, 1.0, 1.0)
        reward = honest[granted] * self.activity[granted]
        self.activity = self.rng.uniform(0.7 - 0.69 * honest, 1)
        return reward

    def expert(self) -> int:
        return int((self.few(1.0, 1.0, 1.0) * self.activity).argmax())


class Brief(Problem):
    """Half the modules ask for two steps at a time. For two of them, a lapse costs."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.brief = self.few(*[1.0] * (modules // 2)) > 0
        self.costs = self.few(3.0, 2.0)
        self.left: Floats = np.zeros(modules)

    def reward(self, granted: int) -> float:
        self.left[granted] = 0
        reward = 0.2 * (granted == self.roles[-1]) - self.costs @ (self.left == 1)
        self.left = np.maximum(self.left - 1, 0)
        self.left[(self.left == 0) & self.brief & (self.rng.random(self.modules) < 0.1)] = 2
        self.activity = ((self.left > 0) | ~self.brief).astype(np.float64)
        return reward

    def expert(self) -> int:
        stakes = self.costs * (self.left > 0) / np.maximum(self.left, 1)
        return int(stakes.argmax()) if stakes.any() else self.roles[-1]


class Errand(Problem):
    """An episode ends well once three modules have each found something, and badly at step 20."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.missing, self.steps = set(self.roles[:3]), 0

    def reward(self, granted: int) -> float:
        self.steps += 1
        if self.rng.random() < 0.7:
            self.missing.discard(granted)
        self.over = not self.missing or self.steps == 20
        reward = self.step_reward()
        if self.over:
            self.missing, self.steps = set(self.roles[:3]), 0
        return reward

    def step_reward(self) -> float:
        return self.over * (-1.0 if self.missing else 1.0)

    def expert(self) -> int:
        return max(self.roles[:3], key=lambda module: self.ages[module])


class Haste(Errand):
    """The same, but the only reward is a cost for each step."""

    def step_reward(self) -> float:
        return -0.1


class Together(Problem):
    """An episode ends well if three modules have all just been granted."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.steps_left = 20

    def reward(self, granted: int) -> float:
        self.steps_left -= 1
        self.over = not self.steps_left
        if not self.over:
            return 0.0
        self.steps_left = int(self.rng.integers(15, 26))
        return 1.0 if self.went_well(granted) else -1.0

    def went_well(self, granted: int) -> bool:
        return all(self.ages[module] < 6 or module == granted for module in self.roles[:3])

    def expert(self) -> int:
        return max(self.roles[:3], key=lambda module: self.ages[module])


class AllNeeded(Together):
    """An episode fails if any module waits longer than its turn, and one in ten fails anyway."""

    was_late = False

    def reward(self, granted: int) -> float:
        self.was_late |= self.ages.max() > self.modules + 1
        return super().reward(granted)

    def went_well(self, granted: int) -> bool:
        was_late, self.was_late = self.was_late, False
        self.ages[:] = self.ages.argsort().argsort() + 1
        return not was_late and self.rng.random() < 0.9

    def expert(self) -> int:
        return Problem.expert(self)


class Opener(Problem):
    """The module that earns reward asks only for a few steps after a grant to another."""

    def __init__(self, modules: int, rng: np.random.Generator) -> None:
        super().__init__(modules, rng)
        self.activity[self.roles[1]] = 0

    def reward(self, granted: int) -> float:
        opener, earner = self.roles[:2]
        self.activity[earner] = granted == opener or self.ages[opener] < 3
        return float(granted == earner)

    def expert(self) -> int:
        return self.roles[int(self.activity[self.roles[1]])]
