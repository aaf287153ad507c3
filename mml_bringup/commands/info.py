from pathlib import Path
from typing import Annotated

from typer import Argument

from mml_core.errors import printable


def command(bag: Annotated[Path, Argument(help="A bag's folder or file, or a video.")]) -> None:
    """List a bag's topics, types and rates."""
    from world_bridges.bag.reader import Bag

    with Bag(bag) as opened:
        counts, seconds = opened.contents.counts, opened.contents.seconds
    rows = [("topic", "type", "messages", "Hz")]
    for stream, count in sorted(counts.items()):
        rate = f"{(count - 1) / seconds:.2f}" if count > 1 and seconds else "-"
        rows.append((printable(stream.topic), printable(stream.type), str(count), rate))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if counts else []:
        print("  ".join(map("{:{}{}}".format, row, "<<>>", widths)))
    print(f"{seconds:.2f} s", *opened.problems.tally(), sep="\n")
    print(f"{counts.total()} messages")
