"""Over objects: the task as the layers under the top see it, and demonstrations cut into moves."""

import numpy as np

from hac.learn.demonstrations import Episode
from hac.runtime.handling import Handling, Viewing
from hac.runtime.kinds import norm
from hac.runtime.leading import Memory
from hac.runtime.roles.grasp import HAND_ENTRIES, PRECISION, SHAPE, Grasp
from hac.runtime.scene import Scene, only
from hac.task.goals import GoalSpace
from hac.task.spec import Roles, Spec


def places(count: int) -> GoalSpace:
    """The goals of a layer that is shown so many objects, in the gripper's units."""
    reach = [100.0] * 3 * count
    return GoalSpace(low=[-100.0] * 3 * count, high=reach, radius=PRECISION, groups=[3] * count)


def view_of(spec: Spec, grasp: Grasp) -> Spec:
    count = grasp.count
    return Spec(
        state_shape=[HAND_ENTRIES + (SHAPE + 3) * count],
        action_low=spec.action_low,
        action_high=spec.action_high,
        goal=places(count),
        roles=Roles(grasp=grasp),
    )


def space_of_moves(scene: Scene) -> GoalSpace:
    """An object's number, or −1 for none, and a place for it: over the table, a tower high."""
    hand, count = scene.hand, len(scene.objects)
    low, high = [-1, *hand.area[0], hand.table], [count - 1, *hand.area[1]]
    high.append(hand.table + (count + 3) * hand.unit)
    return GoalSpace(low=low, high=high, threshold=[0.5] + [PRECISION * hand.unit] * 3)


def shifts(scene: Scene, episode: Episode) -> list[tuple[int, int, int]]:
    """An episode's moves, by which object is the next to shift: its number, first step and end."""
    objects = scene.look(episode.states, None).places
    nearest = norm(objects - scene.hand.locate(episode.states)[:, None]).argmin(axis=1)[1:]
    steps = np.flatnonzero(norm(np.diff(objects, axis=0))[np.arange(len(nearest)), nearest] > 0.1)
    if not len(steps):
        return []
    lasts = steps[np.append(np.diff(nearest[steps]) != 0, True)]
    ends = [*(lasts[:-1] + 1), len(nearest)]
    return list(zip(nearest[lasts], [0, *ends], ends, strict=False))


def as_viewed(link: Viewing, episode: Episode) -> list[Episode]:
    """What the layers under the link would have seen of it, and been asked for."""
    states, goals = episode.states, np.vstack([episode.goals, episode.goals[-1:]])
    scene, blank = link.scene, Memory.split(np.zeros((len(states), link.memory_size)))
    sight, hand = scene.look(states, goals), scene.hand.locate(states)
    memory = blank._replace(begun=1 + blank.begun, before=np.vstack([hand[:1], hand[:-1]]))
    if not isinstance(link, Handling):
        views, wanted = link.view(memory.joined(), states, goals), sight.goals[1:]
        return [Episode(views, episode.actions, episode.rewards, wanted.reshape(len(wanted), -1))]
    moves = []
    for moved, first, end in shifts(scene, episode):
        chosen = np.tile(np.eye(len(scene.objects))[moved], (len(states), 1))
        spot = np.broadcast_to(only(chosen, sight.places)[end], hand.shape)
        move = memory._replace(chosen=chosen, spot=spot).joined()
        parts = episode.actions, episode.rewards, link.aim(move, states, goals)[1]
        views = link.view(move, states, goals)[first : end + 1]
        actions, rewards, waypoints = (part[first:end] for part in parts)
        moves.append(Episode(views, actions, rewards, waypoints))
    return moves
