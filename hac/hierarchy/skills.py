"""Layer 0 with a network for each kind of thing. One network for all presses few buttons."""

from typing import Any

import numpy as np

from hac.arrays import Array
from hac.hierarchy.actor_critic import ActorCriticLayer
from hac.hierarchy.layer import Layer
from hac.learn.demonstrations import Episode
from hac.runtime.control import Actor, Attempts
from hac.runtime.kinds import GRIPPING, PRESSING, PULLING, norm
from hac.runtime.roles.carrier import DRIVING
from hac.runtime.roles.grasp import HAND, SKILL
from hac.runtime.skills import BySkill
from hac.task.worlds import Step

# Moving an empty hand is soon learned.
EFFORT = {GRIPPING: 1.5, PULLING: 1.5, PRESSING: 0.5, DRIVING: 1.0}
FLUNG = 1.5  # units by which a thing leaves the hand in one step. Hindsight would reward that


class Skills(Layer):
    """Each of `skills` is shown only its own moves, and updates as often as it acts."""

    def __init__(self, skills: dict[int, ActorCriticLayer]) -> None:
        self.numbers, self.skills = list(skills), list(skills.values())
        for number, skill in skills.items():
            skill.skill = number
        self.actor: Actor = BySkill(self.numbers, [skill.actor for skill in self.skills])
        # The first is stored as a whole layer would be, so that a trained pick can start it.
        first, *self.others = self.skills
        for name in (*first.learned, *first.saved, "replay", "imitation"):
            setattr(self, name, getattr(first, name))
        self.learned, self.saved = (*first.learned, "others"), first.saved

    def export(self) -> Actor:
        return BySkill(self.numbers, [skill.export() for skill in self.skills])

    def observe(self, attempts: Attempts, step: Step) -> None:
        moved = attempts.next_state - attempts.state
        attempts = attempts.where(norm((moved[:, -3:] - moved[:, HAND])[:, :2]) < FLUNG)
        for number, skill in zip(self.numbers, self.skills, strict=True):
            if count := np.count_nonzero(
                own := np.minimum(attempts.state[:, SKILL], PRESSING) == number
            ):
                skill.observe(attempts.where(own), step)
                skill.schedule.earn(skill.settings.updates_per_step[0] * EFFORT[number] * count)

    def update(self, episodes: int) -> None:
        for skill in self.skills:
            skill.update(episodes)

    def reset(self, mask: Array) -> None:
        for skill in self.skills:
            skill.reset(mask)

    def learn_from(self, episodes: list[Episode]) -> None:
        for skill in self.skills:
            skill.learn_from(episodes if len(skill.imitation) else [])

    def clear(self) -> None:
        for skill in self.skills:
            skill.clear()

    def metrics(self) -> dict[str, Any]:
        first, *others = (skill.metrics() for skill in self.skills)
        return first | {"rows": first["rows"] + sum(each["rows"] for each in others)}
