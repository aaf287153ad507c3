"""What YARP's motorless boards lack. None of it is known to the bridge."""

from threading import Thread

import yarp

from mml_core.errors import MmlError


class MixedModeRelay:
    """Stands between a board and those who call it, and turns MIXED mode into VELOCITY.

    iKinGazeCtrl drives the eyes in MIXED mode, in which these boards do not move.
    """

    def __init__(self, board: str) -> None:
        public = f"{board}/rpc:i"
        self._callers, self._board = yarp.Port(), yarp.RpcClient()
        opened = self._callers.open(f"{board}/relay:i") and self._board.open(f"{board}/relay:o")
        if not (opened and self._board.addOutput(public)):
            raise MmlError(f"The stand-in cannot relay {public}")
        address = self._callers.where()
        address.setName(public)
        yarp.Network.registerContact(address)
        self._thread = Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._callers.interrupt()
        self._board.interrupt()
        self._thread.join(5)
        self._callers.close()
        self._board.close()

    def _relay(self) -> None:
        call, answer = yarp.Bottle(), yarp.Bottle()
        while self._callers.read(call, True):
            _unmix(call)
            answer.clear()
            self._board.write(call, answer)
            self._callers.reply(answer)


def _unmix(bottle: yarp.Bottle) -> None:
    if "mix" in (text := bottle.toString()):
        bottle.fromString(text.replace("[mix]", "[vel]"))
