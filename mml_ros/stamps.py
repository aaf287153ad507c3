"""Where the bytes of a message of any type hold its stamp."""

from typing import Any

STAMP_BYTES = slice(4, 12)  # after CDR's own header


def has_header(kind: Any) -> bool:
    return next(iter(kind.get_fields_and_field_types().values()), "") == "std_msgs/Header"
