from pathlib import Path
from shlex import quote
from typing import Annotated

from typer import Option

from mml_core.errors import MmlError


def command(
    out: Annotated[Path, Option(help="The file to write. It must be new.")] = Path("arbiter.yaml"),
    twist_mux: Annotated[
        list[Path] | None,
        Option("--from", help="Translate this file of twist_mux. Repeat it for a file of locks."),
    ] = None,
    wait: Annotated[float, Option(min=0, max=600, help="Seconds to look for nodes.")] = 3.0,
) -> None:
    """Write an arbiter's file for the nodes that are running, or from twist_mux's files."""
    from mml_manager.gate.loading import load_config

    taken = MmlError(f"{out} exists, and is never overwritten. Name another file with --out")
    if out.exists():
        raise taken
    if twist_mux:
        from mml_manager.drafting.twist_mux import translated

        draft = translated(twist_mux)
    else:
        from mml_manager.drafting.from_graph import drafted
        from mml_manager.node.graph_survey import surveyed

        draft = drafted(surveyed(wait))
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(draft.text)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise MmlError(f"Cannot write {out}: {error.strerror}") from error
    print(*draft.summary, sep="\n")
    try:
        load_config(out)
    except MmlError as error:
        print(f"Wrote {out}. It needs this from you before it can run:\n{error}")
    else:
        print(f"Wrote {out}. Read it, and then run: mml arbitrate {quote(str(out))}")
