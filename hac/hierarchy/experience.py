"""What records a layer's rows, and draws and scores them for its updates."""

import numpy as np

from hac.arrays import Array, Columns
from hac.hierarchy import transitions
from hac.hierarchy.encoder import Encoder
from hac.hierarchy.hindsight_storage import HindsightStorage
from hac.hierarchy.layer_spec import LayerSpec
from hac.hierarchy.replay import Replay
from hac.hierarchy.settings import HacSettings
from hac.learn.actor_critic import Batch
from hac.learn.demonstrations import MAX_DEMONSTRATION_STEPS
from hac.learn.steps import Steps
from hac.learn.table import concatenate
from hac.runtime.control import Attempts

GATHERED_ROWS = 4096  # drawn and encoded at once, which spreads NumPy's overhead over many batches
TARGET_NOISE = 0.1  # in half-ranges, with twin critics: the actor cannot then use a narrow peak


class Experience:
    """The layer's own replay buffer, and an imitation buffer of a teacher's rows."""

    saved = ("replay", "imitation", "hindsight", "random", "gathered", "cursor")

    def __init__(
        self,
        layer: LayerSpec,
        settings: HacSettings,
        encoder: Encoder,
        steps: tuple[Steps, Steps],
        random: np.random.Generator,
    ) -> None:
        """`steps` are the agent's own, and the teacher's."""
        self.layer, self.encoder, self.random = layer, encoder, random
        self.batch_size = settings.batch_size[layer.index]
        self.demonstration_share = settings.demonstration_share
        self.smooths = settings.twin_critics[layer.index]
        self.replay = Replay(layer, settings.capacity[layer.index], steps[0])
        self.imitation = Replay(layer, MAX_DEMONSTRATION_STEPS, steps[1])
        self.hindsight = HindsightStorage(settings.worlds, settings.hindsight_copies, layer.space)
        self.gathered: Columns = {}
        self.cursor = 0

    def record(self, attempts: Attempts, failed: Array, places: Array) -> None:
        """Store the rows of ended attempts. `failed` and `places` (n,) are of their last steps."""
        table, hindsight = self.replay.table, self.hindsight
        rows = transitions.hindsight_actions(attempts, failed, self.layer.subgoals)
        rows["place"] = places
        if hindsight.copies:
            hindsight.extend(attempts.worlds, table.added + np.arange(len(places)))
        table.add(rows)
        if self.layer.index and attempts.missed.any():
            table.add(transitions.subgoal_tests(attempts, rows))
        for world in attempts.worlds[attempts.hands_back] if hindsight.copies else ():
            for copy in hindsight.finish(world, table, self.random):
                table.add(copy)

    def next_batch(self) -> Batch:
        if not self.gathered or self.cursor == len(self.gathered["rewards"]):
            self._gather()
        batch = {name: column[self.cursor] for name, column in self.gathered.items()}
        self.cursor += 1
        taught = int(batch.pop("demonstrations"))
        return Batch(**batch, demonstrations=taught)

    def _gather(self) -> None:
        """Draw the next several batches. The teacher's rows come first in each."""
        size = self.batch_size
        batches, taught = max(GATHERED_ROWS // size, 1), 0
        if len(self.imitation):
            taught = round(size * self.demonstration_share) if len(self.replay) else size
        parts = []
        for buffer, count in ((self.replay, size - taught), (self.imitation, taught)):
            if count:
                rows = buffer.sample(self.random, batches * count)
                for role in self.layer.roles if buffer is self.replay else ():
                    role.relabel(rows, buffer, self.random)
                rows["reward"], rows["discount"], rows["next_state"] = buffer.returns(rows)
                for role in self.layer.roles:
                    role.augment(rows, self.layer.space, self.random)
                parts.append(rows)
        rows = parts[0] if len(parts) == 1 else concatenate(parts)
        columns = {
            "inputs": self.encoder.inputs(rows["state"], rows["goal"], learn_scale=True),
            "actions": self.encoder.encoding.to_unit(rows["state"], rows["action"]),
            "rewards": rows["reward"],
            "discounts": rows["discount"],
            "next_inputs": self.encoder.inputs(rows["next_state"], rows["goal"]),
        }
        if self.smooths:
            noise = self.random.standard_normal(columns["actions"].shape, np.float32)
            columns["next_noise"] = TARGET_NOISE * noise.clip(-2.5, 2.5)
        self.gathered, self.cursor = {"demonstrations": np.full(batches, taught)}, 0
        for name, column in columns.items():
            own, teacher = np.split(column, [batches * (size - taught)])
            own = own.reshape(batches, size - taught, *column.shape[1:])
            teacher = teacher.reshape(batches, taught, *column.shape[1:])
            self.gathered[name] = np.concatenate([teacher, own], axis=1) if taught else own

    def clear(self) -> None:
        self.replay.clear()
        self.gathered = {}
