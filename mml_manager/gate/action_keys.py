"""The mistakes of a file in which actions stand in place of topics."""

from collections.abc import Callable, Iterator

from mml_manager.gate.config import Config, Exclusive


def mistakes_of_kind(resource: Exclusive) -> Iterator[str]:
    """A resource takes either messages or goals. Each as `key: problem`."""
    if resource.output and resource.action:
        yield "action: it stands in place of `output`, so give only one of them"
        return
    if not resource.output and not resource.action:
        yield "output: this key is missing. For an action server, give `action` in its place"
        return
    right, wrong = ("action", "topic") if resource.action else ("topic", "action")
    shared = "`action`" if resource.action else "`output`"
    for name, module in resource.modules.items():
        if getattr(module, wrong):
            yield f"modules.{name}.{wrong}: the resource has an {shared}, so write `{right}` here"
        elif not getattr(module, right):
            yield f"modules.{name}.{right}: this key is missing"
    if resource.type and ("/action/" in resource.type) != bool(resource.action):
        example = "control_msgs/action/PointHead" if resource.action else "geometry_msgs/msg/Twist"
        yield f"type: the resource has an {shared}, so it needs a type such as {example}"
    if resource.action and resource.discover:
        yield "discover: it finds topics only. List the modules of an action"
    if resource.action and resource.stop is not None:
        yield "stop: an action needs none, since the arbiter cancels its goal"


def crossed_actions(config: Config, resolved: Callable[[str], str]) -> Iterator[str]:
    """Two servers under one name would both take each goal."""
    keys: dict[str, str] = {}
    for name, resource in config.resources.items():
        if isinstance(resource, Exclusive):
            actions = {f"modules.{n}.action": m.action for n, m in resource.modules.items()}
            for own, action in {"action": resource.action, **actions}.items():
                key = f"resources.{name}.{own}"
                if action and (other := keys.setdefault(resolved(action), key)) != key:
                    yield f"{key}: {action} is also {other}. Each needs a name of its own"
