"""From a method's name to a run's settings, and the metrics that scenario benches share."""

from pathlib import Path
from typing import Any

from mml_analysis.results import CURVE_MARK
from mml_bringup.direct import RunResult
from mml_bringup.scenarios.own_modules import parse_modules
from mml_bringup.settings import Settings
from mml_core.errors import MmlError
from mml_core.files import load_versioned

SEARCHED_LEARNERS = {"best-fixed": "fixed", "mml-tuned": "mml"}
SEARCH_VERSION = 1
OWN_SEARCHES = Path("searched")
EARLY_EPOCHS = 100
PLANNER = "planner-"  # before a method's name: with the default policy and memory


def arbiter_and_policy(method: str) -> tuple[str, str]:
    return method.removeprefix(PLANNER), "default" if method.startswith(PLANNER) else "thesis"


def search_file(scenario: str, policy: str, method: str) -> Path:
    """The file that comes with the package, or else the user's own under the current folder."""
    name = f"{scenario}.{policy}.{method}.json"
    shipped = Path(__file__).with_name("searched") / name
    return shipped if shipped.is_file() else OWN_SEARCHES / name


def parse_method(method: str) -> tuple[str, dict[str, str]]:
    """`LEARNER+[NAME=]MODULE+...` as the learner, and the setting `modules`."""
    learner, *modules = method.split("+")
    return learner, parse_modules(modules)


def settings_for(method: str, scenario: str, policy: str, seed: int, **more: Any) -> Settings:
    """`policy` names the memory too: "thesis" or "default". `more` overrides any setting."""
    method, modules = parse_method(method)
    values = {"scenario": scenario, "learner": method, "policy": policy, "memory": policy}
    if method in SEARCHED_LEARNERS:
        path = search_file(scenario, policy, method)
        if not path.is_file():
            raise MmlError(f"First run: mml search {scenario} {method} --policy {policy}")
        found = load_versioned(path, "search", SEARCH_VERSION)
        more = {"learner": SEARCHED_LEARNERS[method], "learner_options": found["options"], **more}
    return Settings.model_validate({**values, "modules": modules, "seed": seed, **more})


def replaying_frequencies(settings: Settings, learned: RunResult, first: int) -> Settings:
    """The same run, with grants drawn as often as `learned` made them from epoch `first` on."""
    counts = zip(*(result.grants.values() for result in learned.epochs[first:]), strict=True)
    options = {"frequencies": [sum(count) for count in counts]}
    return settings.model_copy(update={"learner": "random", "learner_options": options})


def outcome_metrics(
    result: RunResult, outcomes: tuple[str, ...], first_late: int, early: int = EARLY_EPOCHS
) -> dict[str, float]:
    """Each outcome's percentage after learning, and as `early_…` before it."""
    return {
        **{outcome: result.percent(outcome, first_late) for outcome in outcomes},
        **{f"early_{outcome}": result.percent(outcome, 0, early) for outcome in outcomes},
    }


def share_metrics(result: RunResult, first: int) -> dict[str, float]:
    """Each module's percentage of the grants from epoch `first` on."""
    late = result.epochs[first:]
    grants = {name: sum(epoch.grants[name] for epoch in late) for name in late[0].grants}
    return {f"share_{name}": 100 * n / max(1, sum(grants.values())) for name, n in grants.items()}


def success_curve(result: RunResult, width: int = 50) -> dict[str, float]:
    ends = range(width, len(result.epochs) + 1, width)
    return {
        f"success{CURVE_MARK}{end}": result.percent(first=end - width, stop=end) for end in ends
    }
