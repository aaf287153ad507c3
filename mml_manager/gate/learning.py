"""The learners of a running arbiter: resumed, saved as they go, frozen and reset."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mml_core.errors import MmlError
from mml_manager.arbiter import Arbiter
from mml_manager.gate.background import BackgroundArbiter
from mml_manager.gate.baselines import baseline_arbiters
from mml_manager.gate.comparison import Comparison
from mml_manager.gate.config import Config
from mml_manager.gate.in_step import InStepArbiter
from mml_manager.gate.saved_trial import SavedTrial
from mml_manager.gate.store import Store

SECONDS_TO_ANSWER = 5.0


class Learning:
    """Its operations wait for the learners and the disk, so the deciding thread never calls them.

    In shadow mode rewards owe nothing to the grants, so nothing is learned or written. A freeze
    outlives a restart, and a frozen strategy is written only when `save` or `reset` is called.
    A live comparison goes on, and is saved, whether learning is frozen or not.
    """

    def __init__(
        self,
        config: Config,
        store: Store,
        adviser: Callable[[Arbiter], BackgroundArbiter | InStepArbiter] = BackgroundArbiter,
    ) -> None:
        self.store = store
        self.has_news: Callable[[], bool] = lambda: True  # or else only a request saves
        self.frozen = config.shadow or config.frozen or store.frozen
        self.save_failure: str | None = None
        self.resumed: list[str] = []
        self.advisers: dict[str, BackgroundArbiter | InStepArbiter] = {}
        self._config = config
        self._one_at_a_time = threading.Lock()
        self._closing = threading.Event()
        if not store.refusal:
            store.claim()
        for name in config.resources:
            arbiter, resumed = store.opened(name)
            if resumed:
                self.resumed.append(name)
            elif not (store.refusal or store.is_shipped(name)):
                store.set_aside(name)
            arbiter.learner.frozen = self.frozen
            self.advisers[name] = adviser(arbiter)
        self.baselines: dict[str, BackgroundArbiter | InStepArbiter] = {}
        self.comparison: Comparison | None = None
        if config.compare and not store.refusal:
            self._saved_trial = SavedTrial(store.folder, config)
            trial = self._saved_trial.opened(store.notes)
            self.baselines = {n: adviser(each) for n, each in baseline_arbiters(config).items()}
            self.comparison = Comparison(config, self.baselines, trial, is_live=True)
        if not store.refusal:
            threading.Thread(target=self._keep_saving, name="saver", daemon=True).start()

    def freeze(self) -> str:
        was_frozen = self.frozen
        self._set_frozen(True)
        if not was_frozen or self.save_failure:
            self.save()
        return "Learning is frozen, also after a restart. Decisions go on with what was learned."

    def forbid(self, reason: str) -> None:
        """From now on nothing is learned or saved, and the services answer with `reason`."""
        self.store.refusal = reason
        self._set_frozen(True)

    def resume(self) -> str:
        self._refuse_if_forbidden()
        self._set_frozen(False)
        until = " until the next start, since the file says `frozen: true`"
        return f"Learning goes on{until if self._config.frozen else ''}."

    def save(self) -> str:
        self._refuse_if_forbidden()
        with self._one_at_a_time:
            self._save()
        return f"Saved in {self.store.folder}"

    def reset(self) -> str:
        self._refuse_if_forbidden()
        with self._one_at_a_time:
            fresh = {name: self.store.initial(name) for name in self.advisers}
            self._save()
            for name, arbiter in fresh.items():
                self.store.set_aside(name)
                self._ask(name, partial(self._replace, name, arbiter))
            self._restart_comparison()
            self._save()
        return f"Learning starts again. The earlier strategies are kept in {self.store.folder}"

    def compare(self) -> str:
        self._refuse_if_forbidden()
        if not self.comparison:
            raise MmlError("The file has no `compare`, so there is no comparison to start again.")
        with self._one_at_a_time:
            self._save(strategies=False)
            self._restart_comparison()
            self._save(strategies=False)
        return f"The comparison starts again. The earlier one is kept in {self.store.folder}"

    def close(self) -> None:
        self._closing.set()
        try:
            if not self.store.refusal:
                self._save_unless_frozen()
                self.store.release()
        finally:
            for adviser in (*self.advisers.values(), *self.baselines.values()):
                adviser.close()

    def _replace(self, name: str, fresh: Arbiter, old: Arbiter) -> None:
        for module in [module for module in old.modules if module not in fresh.modules]:
            fresh.add_module(module)
        fresh.learner.frozen = self.frozen
        self.advisers[name].arbiter = fresh

    def _restart_comparison(self) -> None:
        if self.comparison:
            self._saved_trial.set_aside()
            self.comparison.restart()

    def _set_frozen(self, frozen: bool) -> None:
        self.frozen = frozen
        for name in self.advisers:
            self._ask(name, lambda arbiter: setattr(arbiter.learner, "frozen", frozen))
        if not self.store.refusal:
            self.store.keep_frozen(frozen)

    def _save_unless_frozen(self) -> None:
        if (self.has_news() and not self.frozen) or self.save_failure:
            self.save()
        elif self.comparison and not self.store.refusal:
            with self._one_at_a_time:
                self._save(strategies=False)

    def _save(self, strategies: bool = True) -> None:
        try:
            if self.comparison:
                self._saved_trial.save(self.comparison.state())
            for name in self.advisers if strategies else ():
                self.store.save(name, self._ask(name, Arbiter.strategy))
            self.save_failure = None if strategies else self.save_failure
        except (MmlError, OSError, TypeError, ValueError) as error:  # the last two: not JSON
            self.save_failure = f"cannot save: {error}"
            raise MmlError(self.save_failure) from error

    def _keep_saving(self) -> None:
        while not self._closing.wait(self._config.save_period):
            with suppress(MmlError):  # diagnostics show `save_failure`
                self._save_unless_frozen()

    def _ask(self, name: str, function: Callable[[Arbiter], Any]) -> Any:
        try:
            return self.advisers[name].call(function).result(SECONDS_TO_ANSWER)
        except Exception as error:
            raise MmlError(f"The learner of {name} does not answer: {error!r}") from error

    def _refuse_if_forbidden(self) -> None:
        if self.store.refusal:
            raise MmlError(self.store.refusal)
