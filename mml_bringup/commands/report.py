from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    log: Annotated[Path, Argument(help="An arbiter's log, or the state_dir that holds it.")],
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
) -> None:
    """Write one page on what an arbiter did: rates, costs, guarantees, reward and failures."""
    from mml_core.errors import printable, require_extra
    from mml_core.files import new_folder
    from mml_ros.log.reader import Log

    require_extra("report", "jinja2")
    opened = Log(log)

    from mml_analysis.log_report.digest import Digest
    from mml_analysis.log_report.report import write_report

    digest = Digest(opened)
    folder = new_folder(out, "report")
    for answer in write_report(digest, folder):
        print(f"{answer.question}\n  {printable(' '.join(answer.short.split()))}")
    print(f"The whole report is in {folder / 'report.html'}")
