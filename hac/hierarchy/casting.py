"""A run's roles: those that its task states, or else those that its settings hold."""

from hac.hierarchy.settings import HacSettings
from hac.runtime.roles.pusher import Pusher
from hac.runtime.roles.role import Role
from hac.runtime.roles.walker import Walker
from hac.task.spec import Roles, Spec


def roles_of(spec: Spec, settings: HacSettings) -> list[Role]:
    assert spec.goal
    stated = spec.roles or Roles()
    roles: list[Role] = [stated.base] if stated.base else []
    if stated.grasp:
        roles.append(stated.grasp)
    if found := settings.walker:
        hidden = [*found.hidden, *spec.goal.entries]
        view = settings.upright, settings.body_frame
        roles.append(Walker(found.orientation, found.velocity, hidden, *view))
    if settings.hand:
        roles.append(Pusher(settings.hand, spec.goal, settings.goal_difference))
    return roles
