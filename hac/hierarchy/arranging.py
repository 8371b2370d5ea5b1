"""HAC over objects, in training. Layer 0 is a lone layer of HAC whose episodes are moves."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from hac.arrays import Array
from hac.hierarchy.chooser import Chooser
from hac.hierarchy.settings import PER_LAYER, HacSettings
from hac.learn.demonstrations import Demonstrations, Episode
from hac.runtime.arranging import Arrangement, ArrangingPolicy, Memory, Plan
from hac.runtime.roles.grasp import HAND_ENTRIES, PRECISION, SHAPE, Grasp
from hac.runtime.scene import Scene, Sight, norm, only
from hac.task.goals import GoalSpace
from hac.task.spec import Roles, Spec
from hac.task.worlds import Step

LOST = 2.5  # units beyond the table's area, past which an object is out of reach


class Arranging:
    """See `Agent`. `HAC` gives one of these for a task with objects."""

    name = "hac"
    learned = ("layers",)
    saved = ("mover", "memory", "tested", "moves", "counts", "random")

    def __init__(
        self, kind: Any, spec: Spec, settings: HacSettings, seed: int, device: str, networks: Any
    ) -> None:
        assert spec.roles and spec.roles.hand and spec.goal
        self.spec, self.settings = spec, settings
        self.scene = Scene(spec.roles.hand, spec.roles.objects, spec.goal)
        worlds, count = settings.worlds, len(self.scene.objects)
        self.random, choosing = np.random.default_rng([seed, 1]).spawn(2)
        self.chooser = Chooser(self.scene, settings, choosing) if settings.layers > 1 else None
        alone = {name: getattr(settings, name)[:1] for name in PER_LAYER}
        alone |= {"layers": 1, "frozen": [0] * (0 in settings.frozen), "hand": [], "walker": None}
        if self.chooser:
            alone["lookahead"] = [min(settings.lookahead[0], settings.horizon)]
        lone = msgspec.structs.replace(settings, **alone)
        self.mover = kind(self._moving(), lone, seed, device, networks)
        self.mover.learned = ()  # its layer is stored as the first of ours
        self.learned_layers = self.mover.layers
        self.layers = [*self.learned_layers, *filter(None, [self.chooser])]
        self.arrangement = self.export()
        self.memory, self.tested = np.zeros((worlds, 10 + count)), np.zeros(worlds, bool)
        # Each episode's moves so far: the places before it, then the object, whether it was to go
        # aside, whether that was tested, and where it was sent.
        self.moves = np.zeros((worlds, 3 * count + 4, 3 * count + 6))
        self.counts = np.zeros(worlds, int)
        self.plan: Plan | None = None
        self.goal = np.zeros((worlds, spec.goal.size))

    def _moving(self) -> Spec:
        """The task as layer 0 is given it."""
        count = 1 if self.chooser else len(self.scene.objects)
        reach = [100.0] * 3 * count
        goal = GoalSpace(low=[-100.0] * 3 * count, high=reach, radius=PRECISION, groups=[3] * count)
        return Spec(
            state_shape=[HAND_ENTRIES + (SHAPE + 3) * count],
            action_low=self.spec.action_low,
            action_high=self.spec.action_high,
            goal=goal,
            roles=Roles(grasp=Grasp(count, self.scene.hand.released and not self.chooser)),
        )

    def export(self) -> Arrangement:
        """All that acting needs. It follows the weights as they are trained."""
        values = self.chooser.values if self.chooser else None
        return Arrangement(self.scene, self.learned_layers[0].greedy, values, self.settings.horizon)

    def policy(self, worlds: int, seed: int = 0) -> ArrangingPolicy:
        return self.arrangement.policy(worlds)

    @property
    def subgoals(self) -> list[Array]:
        return self.arrangement.subgoals(self.plan, self.goal)

    def _explore(self, sight: Sight) -> Array:
        values = self.arrangement.values(sight)
        rate = 0 if 1 in self.settings.frozen else self.settings.random_rate[1]
        wild = self.random.random((len(values), 1, 1)) < rate
        return np.where(wild, self.random.random(values.shape), values)

    def act(self, state: Array, goal: Array) -> Array:
        memory, mover = Memory.split(self.memory), self.mover
        self.plan = plan = self.arrangement.plan(state, goal, memory, self._explore)
        self.memory, self.goal = np.concatenate(plan.memory, axis=1), goal
        if len(begun := np.flatnonzero(plan.due & plan.memory.chosen.any(axis=1))):
            self._begin(begun, plan)
            mover.reset(plan.due)
        mover.control.under_test[0] = self.tested
        actions = self.arrangement.overrule(plan, mover.act(plan.view, plan.waypoint))
        mover.control.actions[0] = actions  # what letting go does is worth learning too
        return actions

    def _begin(self, worlds: Array, plan: Plan) -> None:
        self.tested[worlds] = self.random.random(len(worlds)) < self.settings.test_rate
        memory, places = plan.memory, plan.sight.places.reshape(len(self.counts), -1)
        move = places, memory.chosen.argmax(axis=1), memory.aside, self.tested, plan.destination
        self.moves[worlds, self.counts[worlds]] = np.column_stack(move)[worlds]
        self.counts[worlds] += 1

    def observe(self, step: Step) -> Array:
        assert self.plan
        plan, scene = self.plan, self.scene
        sight = scene.look(step.next_state, step.goal)
        view = self.arrangement.view(step.next_state, sight, plan.memory)
        sound = plan.memory.chosen.any(axis=1) | (not self.chooser)  # or its view shows no object
        moved = replace(step, state=plan.view, goal=plan.waypoint, next_state=view)
        self.mover.observe(replace(moved, diverged=step.diverged | ~sound))
        low, high = np.array(scene.hand.area) / scene.hand.unit
        outside = (sight.places[..., :2] < low - LOST) | (sight.places[..., :2] > high + LOST)
        lost = (outside.any(axis=2) | (sight.places[..., 2] < -1)) & (scene.fixed == 0)
        spent = self.counts == self.moves.shape[1]
        given_up = lost.any(axis=1) | spent
        if self.chooser and not self.chooser.frozen:
            self.chooser.schedule.earn(self.settings.updates_per_step[1] * len(spent))
            for world in np.flatnonzero((step.ended | given_up) & ~step.diverged):
                # The task's own check may be met while the last move is still under way.
                last = (sight.goals if step.success[world] else sight.places)[world]
                whole = step.success[world] or lost[world].any()
                self._record(
                    self.moves[world, : self.counts[world]], last, sight.goals[world], whole
                )
        return np.asarray(given_up)

    def _record(self, log: Array, last: Array, goals: Array, whole: bool) -> None:
        """An episode's moves. Unless it is `whole`, the last was cut short, and is left out."""
        assert self.chooser
        places = np.concatenate([log[:, :-6].reshape(-1, *last.shape), last[None]])
        count = len(log) - (not whole)
        if count < 1:
            return
        action, lanes = log[:count, -6:-4].astype(int), np.arange(count)
        moves = {"state": places[:count], "next_state": places[1 : count + 1], "action": action}
        moves["goal"] = np.broadcast_to(goals, moves["state"].shape)
        arrived = self.scene.placed(moves["next_state"], moves["goal"])[lanes, action[:, 0]]
        near = norm(moves["next_state"][lanes, action[:, 0]] - log[:count, -3:]) < 1
        moves["reached"] = np.where(action[:, 1], near, arrived)
        self.chooser.record(moves, log[:count, -4] > 0)

    def reset(self, mask: Array) -> None:
        self.memory[mask] = self.counts[mask] = 0
        self.mover.reset(mask)

    def update(self) -> None:
        self.mover.update()
        if self.chooser and not self.chooser.frozen:
            self.chooser.update()

    def learn_from(self, demonstrations: Demonstrations) -> None:
        """Cut each episode into moves, by which object is the next to shift."""
        demonstrations.check(self.spec)
        moves = [move for episode in demonstrations.episodes for move in self._cut(episode)]
        if moves:
            self.mover.learn_from(Demonstrations(moves))

    def _cut(self, episode: Episode) -> list[Episode]:
        states, whole, scene = episode.states, self.arrangement, self.scene
        sight = scene.look(states, np.vstack([episode.goals, episode.goals[-1:]]))
        hand = scene.hand.locate(states)
        blank = Memory.split(np.zeros((len(states), whole.memory_size)))
        memory = blank._replace(begun=1 + blank.begun, hand=np.vstack([hand[:1], hand[:-1]]))
        if not self.chooser:
            views, goals = whole.view(states, sight, memory), sight.goals.reshape(len(states), -1)
            return [Episode(views, episode.actions, episode.rewards, goals[1:])]
        nearest = norm(sight.places - hand[:, None]).argmin(axis=1)[1:]
        shifts = norm(np.diff(sight.places, axis=0))[np.arange(len(nearest)), nearest]
        steps = np.flatnonzero(shifts > 0.1)
        ends = steps[np.append(np.diff(nearest[steps]) != 0, True)] + 1 if len(steps) else steps
        moves, log = [], []
        for first, end in zip([0, *ends], ends, strict=False):
            moved, end = nearest[end - 1], len(nearest) if end == ends[-1] else end
            chosen = np.tile(np.eye(len(scene.objects))[moved], (len(states), 1))
            views = whole.view(states, sight, memory._replace(chosen=chosen))
            place = np.broadcast_to(only(chosen, sight.places)[end], hand.shape)
            parts = episode.actions, episode.rewards, scene.waypoint(sight, chosen, place)
            actions, rewards, goals = (part[first:end] for part in parts)
            moves.append(Episode(views[first : end + 1], actions, rewards, goals))
            aside = not scene.placed(sight.places, sight.goals)[end, moved]
            log.append([*sight.places[first].ravel(), moved, aside, 0, *place[0]])
        if log and not self.chooser.frozen:
            self._record(np.array(log), sight.places[-1], sight.goals[-1], whole=True)
        return moves

    def troubles(self) -> dict[str, str]:
        found = self.mover.troubles()
        if "still" in found:
            found["still"] = (
                "The objects almost never move. Run `hac check` on the task, and see that "
                "[action] workspace lets the hand get down to them."
            )
        return dict(found)

    def metrics(self) -> dict[str, Any]:
        figures = self.mover.metrics()
        figures["layers"] += [self.chooser.metrics()] if self.chooser else []
        return dict(figures)
