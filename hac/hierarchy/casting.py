"""A run's roles: those that its task states, or else those that its settings hold."""

from hac.acting.roles.pusher import Pusher
from hac.acting.roles.role import Role
from hac.acting.roles.walker import Walker
from hac.hierarchy.settings import HacSettings
from hac.sim.spec import Spec


def roles_of(spec: Spec, settings: HacSettings) -> list[Role]:
    assert spec.goal
    roles: list[Role] = []
    if found := settings.walker:
        hidden = [*found.hidden, *spec.goal.entries]
        view = settings.upright, settings.body_frame
        roles.append(Walker(found.orientation, found.velocity, hidden, *view))
    if settings.hand:
        roles.append(Pusher(settings.hand, spec.goal, settings.goal_difference))
    return roles
