from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_bringup.commands.bench import MOST_JOBS


def command(
    scenario: Annotated[str, Argument()],
    method: Annotated[str, Argument(help="best-fixed or mml-tuned.")],
    policy: Annotated[str, Option(help="The policy and memory: default or thesis.")] = "default",
    candidates: Annotated[int, Option(min=2, max=10_000)] = 27,
    seeds: Annotated[
        int, Option(min=1, max=10_000, help="For each candidate in the first round.")
    ] = 4,
    epochs: Annotated[int, Option(min=2, help="Of each run; the later half is scored.")] = 200,
    jobs: Annotated[
        int | None, Option(min=1, max=MOST_JOBS, help="[default: one for each core]")
    ] = None,
    out: Annotated[Path | None, Option(help="A new file. [default: under searched/]")] = None,
) -> None:
    """Search for the best fixed schedule, or the best rates for the thesis's rule."""
    import os
    import signal

    from mml_bench.benches._methods import SEARCH_VERSION, SEARCHED_LEARNERS, search_file
    from mml_bringup.scenarios import describe
    from mml_bringup.settings import Settings
    from mml_core.errors import MmlError, pick, require_extra
    from mml_core.files import save_versioned
    from mml_core.interrupts import on_stop_signals
    from mml_core.plugins import allow

    pick("method", method, SEARCHED_LEARNERS)
    allow(scenario)
    settings = Settings(scenario=scenario, policy=policy, memory=policy, epochs=epochs)
    describe(settings)  # a wrong name is refused before a folder is made
    path = out or search_file(scenario, policy, method)
    if path.exists():
        raise MmlError(f"{path} exists, and results are never overwritten. Pass another --out")
    if not out:
        path.parent.mkdir(exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise MmlError(f"Cannot write in {path.parent}. Pass another --out")
    require_extra("bench", "joblib")
    from mml_bench.search import search
    from mml_bringup.workers import workers

    with workers(jobs or -1), on_stop_signals(signal.default_int_handler):
        options = search(settings, method, candidates, seeds)
    typed = (
        f"mml search {scenario} {method} --policy {policy} --candidates {candidates} "
        f"--seeds {seeds} --epochs {epochs}"
    )
    save_versioned(path, "search", SEARCH_VERSION, {"command": typed, "options": options})
    print(f"Saved: {path}")
