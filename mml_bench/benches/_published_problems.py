"""Nine problems of bandits and of freshness. docs/results/published.md gives their sources."""

import numpy as np

from mml_manager.learners.base import Floats


class Problem:
    """Modules are shuffled for each seed. `reference` and `standard` name the module to grant."""

    modules: int
    context: Floats | None = None
    task: str | None = None

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        self.rng, self.horizon, self.steps = rng, horizon, 0
        self.order = rng.permutation(self.modules)
        self.activity: Floats = np.ones(self.modules)
        self.ages = np.ones(self.modules)  # steps since the last grant

    def step(self, granted: int) -> tuple[float, float]:
        """The reward that a learner is paid, and its expectation, which is scored."""
        self.steps += 1
        rewards = self.rewards(granted)
        self.ages[granted] = 0
        self.ages += 1
        return rewards

    def rewards(self, granted: int) -> tuple[float, float]:
        raise NotImplementedError

    def reference(self) -> int:
        raise NotImplementedError

    def standard(self, rng: np.random.Generator) -> int:
        raise NotImplementedError


class Bernoulli(Problem):
    """Nine arms pay 1 with chances from 0.1 to 0.9. The standard is Thompson sampling."""

    modules = 9
    discount = 1.0

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.counts: dict[str | None, Floats] = {}  # of each arm's zeros and ones

    def means(self) -> Floats:
        return (self.order + 1) / 10

    def rewards(self, granted: int) -> tuple[float, float]:
        mean = self.means()[granted]
        paid = int(self.rng.random() < mean)
        counts = self._counts()
        counts *= self.discount
        counts[paid, granted] += 1
        self.move_on()
        return paid, mean

    def move_on(self) -> None:
        """Draws the next step's situation."""

    def reference(self) -> int:
        return int((self.means() * self.activity).argmax())

    def standard(self, rng: np.random.Generator) -> int:
        zeros, ones = self._counts() + 1
        return int((rng.beta(ones, zeros) * self.activity).argmax())

    def _counts(self) -> Floats:
        return self.counts.setdefault(self.task, np.zeros((2, self.modules)))


class Sleeping(Bernoulli):
    """The same arms, each asleep half of the time."""

    def move_on(self) -> None:
        self.activity = np.zeros(self.modules)
        while not self.activity.any():
            self.activity = (self.rng.random(self.modules) < 0.5).astype(np.float64)


class Switching(Bernoulli):
    """Three arms with four evenly spaced changes. The standard is discounted Thompson sampling."""

    modules = 3
    MEANS = np.array(
        [[0.2, 0.5, 0.9], [0.2, 0.2, 0.9], [0.2, 0.2, 0.1], [0.7, 0.2, 0.1], [0.7, 0.5, 0.1]]
    )

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        # Garivier and Moulines's discount, for a known horizon and number of changes.
        self.discount = 1 - np.sqrt(4 / horizon) / 4

    def means(self) -> Floats:
        return self.MEANS[min(5 * self.steps // self.horizon, 4), self.order]


class Tasks(Bernoulli):
    """Three named tasks of about 100 steps. In each, one arm pays 0.8 and the other five 0.2."""

    modules = 6
    NAMES = ("first", "second", "third")
    task = NAMES[0]

    def means(self) -> Floats:
        return np.where(self.order == self.NAMES.index(self.task), 0.8, 0.2)

    def move_on(self) -> None:
        if self.rng.random() < 0.01:
            self.task = str(self.rng.choice([name for name in self.NAMES if name != self.task]))


class Recharging(Problem):
    """An arm pays 1 with chance m (1 − exp(−wait / τ)). The standard is greedy, told m and τ."""

    modules = 8

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.most = np.linspace(0.1, 0.9, self.modules)[self.order]
        self.times = rng.permutation(np.linspace(1, 12, self.modules))

    def means(self) -> Floats:
        return self.most * (1 - np.exp(-self.ages / self.times))

    def rewards(self, granted: int) -> tuple[float, float]:
        mean = self.means()[granted]
        return float(self.rng.random() < mean), mean

    def reference(self) -> int:
        waits = self.ages / self.times
        return int((self.most * (1 - (1 + waits) * np.exp(-waits))).argmax())

    def standard(self, rng: np.random.Generator) -> int:
        return int(self.means().argmax())


class BlindAge(Problem):
    """Five sources on lossy links, and a cost of their weighted ages of information.

    The reference is Whittle's index on the true ages. The standard knows the weights and the
    chances of delivery but, like the learner, does not hear which deliveries were lost.
    """

    modules = 5

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.weights, self.chances = (5 - self.order) / 5, (self.order + 1) / 5
        self.information_ages = np.ones(self.modules)

    def rewards(self, granted: int) -> tuple[float, float]:
        if self.rng.random() < self.chances[granted]:
            self.information_ages[granted] = 0
        self.information_ages += 1
        reward = -float(self.weights @ self.information_ages)
        return reward, reward

    def reference(self) -> int:
        ages = self.information_ages
        return int((self.weights * ages * (self.chances * (ages - 1) + 2)).argmax())

    def standard(self, rng: np.random.Generator) -> int:
        return int((self.weights / self.chances * self.ages * (self.ages + 1)).argmax())


class Age(BlindAge):
    """The same, with the true ages as context. The standard is the max-weight rule."""

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.context = 1 / self.information_ages

    def rewards(self, granted: int) -> tuple[float, float]:
        rewards = super().rewards(granted)
        self.context = 1 / self.information_ages
        return rewards

    def standard(self, rng: np.random.Generator) -> int:
        ages = self.information_ages
        return int((self.weights * self.chances * ages * (ages + 2)).argmax())


class Kalman(Problem):
    """One sensor of variance 1 follows six random walks, at a cost of the filters' variances.

    The reference is P³ / (q (P + 1)), which is Whittle's index in the limits of a small and of a
    large variance P. The standard measures the walk with the largest variance.
    """

    modules = 6

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.drifts = np.geomspace(2, 0.01, self.modules)[self.order]
        self.variances = np.ones(self.modules)

    def rewards(self, granted: int) -> tuple[float, float]:
        self.variances[granted] /= self.variances[granted] + 1
        reward = -float(self.variances.sum())
        self.variances += self.drifts
        return reward, reward

    def reference(self) -> int:
        return int((self.variances**3 / (self.drifts * (self.variances + 1))).argmax())

    def standard(self, rng: np.random.Generator) -> int:
        return int(self.variances.argmax())


class Crawl(Problem):
    """Twenty pages change at random, and the reward is the number whose copy is fresh.

    The reference is Whittle's index. The standard crawls the page most likely to be stale.
    """

    modules = 20

    def __init__(self, rng: np.random.Generator, horizon: int) -> None:
        super().__init__(rng, horizon)
        self.rates = rng.uniform(0.005, 5, self.modules) / 8
        self.fresh = np.ones(self.modules, dtype=bool)

    def rewards(self, granted: int) -> tuple[float, float]:
        self.fresh &= self.rng.random(self.modules) < np.exp(-self.rates)
        self.fresh[granted] = True
        chances = np.exp(-self.rates * self.ages)
        return float(self.fresh.sum()), float(chances.sum() + 1 - chances[granted])

    def reference(self) -> int:
        kept = np.exp(-self.rates * self.ages)
        return int(((1 - kept) / (1 - np.exp(-self.rates)) - self.ages * kept).argmax())

    def standard(self, rng: np.random.Generator) -> int:
        return int((self.rates * self.ages).argmax())


PROBLEMS: dict[str, type[Problem]] = {
    "bernoulli": Bernoulli,
    "sleeping": Sleeping,
    "switching": Switching,
    "recharging": Recharging,
    "age": Age,
    "age-blind": BlindAge,
    "kalman": Kalman,
    "crawl": Crawl,
    "tasks": Tasks,
}
