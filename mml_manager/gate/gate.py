"""All the resources of one file, with their rewards and their clocks."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from mml_core.errors import unknown
from mml_manager.arbiter import Arbiter, ByModule
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.comparison import Comparison
from mml_manager.gate.config import Config, Exclusive
from mml_manager.gate.exclusive import ExclusiveResource
from mml_manager.gate.goals import GoalRelay
from mml_manager.gate.resource import Adviser, Listeners, Resource, ignore
from mml_manager.gate.settings import Settings
from mml_manager.gate.tasks import TaskCount, task_name
from scene_memory.detections import Detection, Doubt, Track
from scene_memory.flow import Pixels
from scene_memory.picture import Picture
from scene_memory.track_memory import TrackMemory

NO_TIME = -math.inf


def new_arbiter(config: Config, resource: str, kind: type[Arbiter] = Arbiter) -> Arbiter:
    """Overrides are none of a learner's business."""
    names = [name for name, m in config.resources[resource].modules.items() if not m.override]
    return kind(names, config.learner, config.seed, **config.learner_options)


def at_once(work: Callable[[], Any], then: Callable[[Any], None]) -> None:
    then(work())


class Gate:
    """The engine: all the resources of one file. It takes events, and acts on them in `update`.

    Args:
        config: The arbiter's file.
        clock: Gives the seconds on which budgets run, since a processor's time is real.
        robot_clock: Gives the seconds on which exclusive resources run; by default `clock`. It
            may be simulated: it may jump back, and reads `NO_TIME` until it starts.
        advisers: Each resource's learner, by the resource's name. By default they are new ones.
        comparison: The live comparison to go on with. By default `compare` starts a new one.

    Raises:
        MmlError: If a learner or its options cannot be used.
    """

    def __init__(
        self,
        config: Config,
        clock: Callable[[], float],
        robot_clock: Callable[[], float] | None = None,
        advisers: Mapping[str, Adviser] | None = None,
        comparison: Comparison | None = None,
    ) -> None:
        self.config = config
        self.exclusive: dict[str, ExclusiveResource] = {}
        self.budgeted: dict[str, BudgetedResource] = {}
        for name, keys in config.resources.items():
            adviser = advisers[name] if advisers else new_arbiter(config, name)
            if isinstance(keys, Exclusive):
                self.exclusive[name] = ExclusiveResource(keys, adviser)
            else:
                self.budgeted[name] = BudgetedResource(keys, adviser)
        both: dict[str, Resource] = {**self.exclusive, **self.budgeted}
        self.resources = {name: both[name] for name in config.resources}
        for resource in self.resources.values():
            # As in `Arbiter.load`, a module with grants from before a restart has not just joined.
            resource.waits.served |= {name for name, n in resource.adviser.grants.items() if n}
        self.rewards_taken = self.rewards_refused = self.time_jumps = 0
        self._clock, self._robot_clock = clock, robot_clock or clock
        self.latest_time = NO_TIME
        # The first is called whenever time or the task may have changed, and never in a decision.
        self.on_time, self.on_reward, self.on_episode_end = Listeners(), Listeners(), Listeners()
        self.goals = {
            name: GoalRelay(resource, clock, self.robot_time, config.shadow)
            for name, resource in self.exclusive.items()
            if resource.config.action
        }
        workers = {
            (name, module): worker
            for name, resource in self.budgeted.items()
            for module, worker in resource.config.modules.items()
        }
        self.memory = TrackMemory(
            cameras={key: worker.input for key, worker in workers.items()},
            tracked=[key for key, worker in workers.items() if worker.tracked],
            radius=config.reward.memory.radius if config.reward.memory else None,
        )
        # Every change to the memory goes through this, so a node can give it a thread of its own.
        # It runs the first function there, in order, and then the second here, on the result.
        self.in_memory: Callable[[Callable[[], Any], Callable[[Any], None]], None] = at_once
        self.task: str | None = None
        self.task_count = TaskCount()
        self._settings = Settings(config)
        for name in self.resources:
            self._join_up(name)
        is_compared = config.compare and not config.shadow
        self.comparison = comparison or (Comparison(config) if is_compared else None)
        if self.comparison:
            self.comparison.join(self.resources)
        self._needed_first = sorted(self.exclusive.values(), key=lambda each: bool(each.needed))

    def now(self, resource: str) -> float:
        return self.robot_time() if resource in self.exclusive else self._clock()

    def steady_time(self) -> float:
        return self._clock()

    def robot_time(self) -> float:
        before, self.latest_time = self.latest_time, self._robot_clock()
        if self.latest_time < before:
            self.time_jumps += 1
            for resource in self.resources.values():
                resource.restart_clock()
                resource.adviser.end_episode()
                # An empty step, so that the next reward is not credited to the ended episode.
                empty = resource.adviser.situation({}, None, None, None, self.task)
                resource.adviser.record(empty, None, self.latest_time)
            self.in_memory(self.memory.forget, ignore)
        if self.comparison:
            self.comparison.advance(self.latest_time)
        self.on_time()
        return self.latest_time

    def update(self) -> float:
        """Do what is due. Returns the seconds until more is, if nothing happens before."""
        for relay in self.goals.values():
            relay.end_overdue()
        wait, now = math.inf, self.robot_time()
        for exclusive in self._needed_first if now > NO_TIME else ():
            wait = min(wait, exclusive.update(now) - now)
        for relay in self.goals.values():
            wait = min(wait, relay.update())
        for budgeted in self.budgeted.values():
            now = self._clock()
            wait = min(wait, budgeted.update(now) - now)
        return max(wait, 0.0)

    def request(self, resource: str, module: str, message: Any) -> None:
        if (now := self.robot_time()) > NO_TIME:
            self.exclusive[resource].hear(module, message, now)

    def step(
        self, resource: str, requests: ByModule, hints: ByModule, context: ByModule
    ) -> str | None:
        """Decides an exclusive resource at once, for a caller that gathers every request itself.

        Args:
            resource: Its name.
            requests: How strongly each module asks, from 0 to 1.
            hints: How much a policy wants each module, from 0 to 1.
            context: How sure memory is of each module's last report, from 0 to 1.

        Returns:
            The module that holds the resource now, or None.
        """
        return self.exclusive[resource].step(self.robot_time(), requests, hints, context)

    def see(
        self, camera: str, pixels: Pixels | Picture, size: tuple[int, int] | None = None
    ) -> None:
        """Takes a camera's frame: once, and before it is offered to the modules that read it.

        Args:
            camera: The `input` of those modules.
            pixels: Grey or BGR bytes. They may have been made smaller, down to 320 wide.
            size: The width and height of the full frame, if `pixels` is smaller.
        """
        self.notice(self.memory.see(camera, pixels, self._clock(), size))

    def notice(self, doubts: Mapping[tuple[str, str], Doubt]) -> None:
        """The second half of `see`, for a caller that runs `memory.see` on another thread."""
        for (resource, module), doubt in doubts.items():
            self.budgeted[resource].notice(module, doubt, self._clock())

    def tracks(self, resource: str, module: str) -> list[Track]:
        """What the module reported, moved to the frame that `see` took last."""
        return self.memory.tracks((resource, module))

    def offer(self, resource: str, module: str, message: Any, stamp: Hashable = None) -> None:
        self.budgeted[resource].offer(module, message, self._clock(), stamp)

    def done(
        self,
        resource: str,
        module: str,
        stamp: Hashable = None,
        seen: Iterable[Detection] | None = None,
    ) -> None:
        if self.budgeted[resource].done(module, self._clock(), stamp) and seen is not None:
            self.observe(resource, module, seen, stamp)
        elif seen is not None and stamp is not None:  # perhaps a further message of one answer
            self.in_memory(partial(self.memory.extend, (resource, module), seen, stamp), ignore)

    def observe(
        self, resource: str, module: str, seen: Iterable[Detection], stamp: Hashable = None
    ) -> None:
        """What a module saw. Of an exclusive resource's modules, only the holder is looking."""
        shared = self.resources[resource]
        if resource in self.exclusive and shared.holder != module:
            return
        correct = partial(self.memory.correct, (resource, module), seen, self.now(resource), stamp)
        earns = self.config.reward.memory and not shared.modules[module].override
        self.in_memory(correct, partial(self._reward_correction, shared) if earns else ignore)

    def _reward_correction(self, shared: Resource, correction: float) -> None:
        shared.reward(correction)
        if self.comparison and not self.config.reward.is_of_task:
            self.comparison.reward(correction)
        self.rewards_taken += 1

    def lock(self, resource: str, lock: str, engaged: bool) -> None:
        self.resources[resource].locks.hear(lock, engaged, self.now(resource))

    def set_task(self, task: str | None) -> None:
        """Says what the robot is doing, and puts the file's settings for that in force.

        Args:
            task: Any text. Space around it does not count, and empty text is no task.
        """
        if (task := task_name(task)) != self.task:
            self.task = task
            self.task_count.add(task)
            self._configure(self.resources)
            self.robot_time()

    def set_importance(
        self, resource: str, module: str, importance: float, task: str | None = None
    ) -> None:
        """Changes a module's `importance` while it runs. What was learned stays.

        Args:
            resource: The resource's name.
            module: The name of a module that the file lists.
            importance: A number over 0.
            task: The task for which it holds. By default, all that state none of their own.

        Raises:
            MmlError: For an unknown name or a value that the file could not have. Nothing changes.
        """
        if resource not in self.resources:
            raise unknown("resource", resource, self.resources)
        if module not in (listed := self.config.resources[resource].modules):
            raise unknown("module", module, listed)
        self._change((resource, "modules", module), task, "importance", importance)

    def set_budget(self, resource: str, budget: float, task: str | None = None) -> None:
        """Changes a resource's `budget` while it runs.

        Args:
            resource: The name of a budgeted resource.
            budget: The cost per second.
            task: The task for which it holds. By default, all that state none of their own.

        Raises:
            MmlError: For an unknown name or a value that the file could not have, such as one too
                small for a stated `max_wait`. Nothing changes.
        """
        if resource not in self.budgeted:
            raise unknown("budgeted resource", resource, self.budgeted)
        self._change((resource,), task, "budget", budget)

    def activity(self, resource: str, module: str, activity: float) -> None:
        self.resources[resource].set_activity(module, activity, self.now(resource))

    def hint(self, resource: str, module: str, hint: float) -> None:
        if not self.resources[resource].modules[module].override:
            self.resources[resource].hints[module] = hint

    def reward(self, value: float) -> None:
        """Gives a task's reward to every resource that is not locked or overridden.

        A `value` that is NaN, infinite or past `reward.limit` is counted, and changes nothing.
        """
        self.robot_time()  # after a jump, it is owed to no earlier grant
        if abs(value) <= self.config.reward.limit:
            self.rewards_taken += 1
            self.on_reward(value)
            for resource in self.resources.values():
                resource.reward(value)
            for budgeted in self.budgeted.values():
                budgeted.is_rewarded = True
            if self.comparison:
                self.comparison.reward(value)
        else:
            self.rewards_refused += 1

    def outcome(self, value: float) -> None:
        """A task has ended, so later rewards owe nothing to the grants so far."""
        self.reward(value)
        self.end_episode()

    def end_episode(self) -> None:
        """Tells every resource's learner that an episode has ended."""
        self.on_episode_end()
        for resource in self.resources.values():
            resource.adviser.end_episode()
        if self.comparison:
            self.comparison.end_episode()

    def _change(self, owner: tuple[str, ...], task: str | None, key: str, value: float) -> None:
        place = () if task is None else ("tasks", task)
        self._settings = self._settings.changed((*owner, *place, key), value)
        self.config = self._settings.config
        self._configure(owner[:1])

    def _configure(self, resources: Iterable[str]) -> None:
        for name in resources:
            keys = self._settings.of(name, self.task)
            self.resources[name].configure(keys, self.task, self._clock())

    def _join_up(self, name: str) -> None:
        resource = self.resources[name]
        resource.locks.start(self._clock)
        for module, keys in resource.modules.items():
            if keys.needs:
                resource.needed[module] = [self.resources[other] for other in keys.needs]
        if self.config.reward.memory:
            resource.context = lambda now: {
                module: self.memory.certainty((name, module), now)
                for module, keys in resource.modules.items()
                if not keys.override
            }
        if isinstance(resource, BudgetedResource):
            resource.rewards_each_run = self.config.reward.memory is not None
            if resource.rewards_each_run:  # each run's reward must follow that run, and no other
                resource.after_memory = lambda then: self.in_memory(ignore, lambda _: then())
            resource.debts.orders = self.config.learner == "default"
            rewards = self.config.reward.model_dump(exclude_defaults=True).keys() - {"limit"}
            resource.is_rewarded = bool(rewards or resource.config.strategy)
            resource.on_run = lambda module, stamp: self.in_memory(
                partial(self.memory.sent, (name, module), stamp), ignore
            )
            resource.on_silence = partial(self.observe, name, seen=())
            resource.also_charged = {
                module: [(self.budgeted[other], cost) for other, cost in worker.also_costs.items()]
                for module, worker in resource.config.modules.items()
                if worker.also_costs
            }
