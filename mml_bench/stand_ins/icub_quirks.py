"""What YARP's motorless boards lack. None of it is known to the bridge."""

from collections.abc import Callable
from threading import Thread

import yarp

from mml_core.errors import MmlError


class Relay:
    """Stands between a port and those who connect from now on, and lets `edit` see each call."""

    def __init__(self, public: str, edit: Callable[[yarp.Bottle], None]) -> None:
        self._edit = edit
        self._callers, self._server = yarp.Port(), yarp.RpcClient()
        opened = self._callers.open(f"/relay{public}/i") and self._server.open(f"/relay{public}/o")
        if not (opened and self._server.addOutput(public)):
            raise MmlError(f"The stand-in cannot relay {public}")
        address = self._callers.where()
        address.setName(public)
        yarp.Network.registerContact(address)
        self._thread = Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._callers.interrupt()
        self._server.interrupt()
        self._thread.join(5)
        self._callers.close()
        self._server.close()

    def _relay(self) -> None:
        call, answer = yarp.Bottle(), yarp.Bottle()
        while self._callers.read(call, True):
            self._edit(call)
            answer.clear()
            self._server.write(call, answer)
            self._callers.reply(answer)


def unmix(bottle: yarp.Bottle) -> None:
    """iKinGazeCtrl drives the eyes in MIXED mode, in which these boards do not move."""
    if "mix" in (text := bottle.toString()):
        bottle.fromString(text.replace("[mix]", "[vel]"))
