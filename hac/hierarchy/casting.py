"""A run's roles: those that its task states, with those that were guessed for it."""

from dataclasses import replace as amended

from msgspec.structs import replace

from hac.hierarchy.roles.base import BaseLessons
from hac.hierarchy.roles.grasp import GraspLessons, PressLessons
from hac.hierarchy.roles.lessons import Lessons
from hac.hierarchy.roles.pusher import Pusher
from hac.hierarchy.roles.steering import SteeringLessons
from hac.hierarchy.roles.walker import WalkerLessons
from hac.hierarchy.settings import HacSettings
from hac.task.spec import Roles, Spec


def cast(spec: Spec, settings: HacSettings) -> Spec:
    """The task with just the roles that the run learns by."""
    assert spec.goal
    roles = spec.roles if spec.roles and settings.recipe.roles else Roles()
    base, walker = roles.base, settings.recipe.walker
    if base and "stride" in settings.without:
        base = amended(base, stride=[])
    if walker:
        walker = amended(walker, hidden=[*walker.hidden, *spec.goal.entries])
    return replace(spec, roles=replace(roles, base=base, walker=walker, pusher=settings.hand))


def lessons_of(spec: Spec, sees_way: bool = True) -> list[Lessons]:
    assert spec.goal and spec.roles
    roles = spec.roles
    hand = PressLessons if roles.grasp and roles.grasp.presses else GraspLessons
    stated = (BaseLessons, roles.base), (hand, roles.grasp), (WalkerLessons, roles.walker)
    pairs = *stated, (SteeringLessons, roles.steering)
    lessons: list[Lessons] = [kind(**vars(role)) for kind, role in pairs if role]
    return lessons + [Pusher(roles.pusher, spec.goal, sees_way)] * bool(roles.pusher)
