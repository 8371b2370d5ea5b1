"""A small pixel game for DQN: move a paddle under a falling ball. Chance scores about −0.5."""

from typing import Any

import gymnasium
import numpy as np

import hac

SIZE = 12


class Catch(gymnasium.Env[hac.Array, int]):
    """The ball drifts sideways and bounces, so one frame does not show where it will land."""

    observation_space = gymnasium.spaces.Box(0, 255, (SIZE, SIZE), np.uint8)
    action_space: Any = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[hac.Array, Any]:
        super().reset(seed=seed)
        self.row, self.column, self.paddle = 0, int(self.np_random.integers(SIZE)), SIZE // 2
        self.drift = int(self.np_random.integers(-1, 2))
        return self.picture(), {}

    def step(self, action: int) -> tuple[hac.Array, float, bool, bool, Any]:
        self.paddle = min(max(self.paddle + action - 1, 1), SIZE - 2)
        if not 0 <= self.column + self.drift < SIZE:
            self.drift = -self.drift
        self.row, self.column = self.row + 1, self.column + self.drift
        landed = self.row == SIZE - 1
        reward = (1.0 if abs(self.column - self.paddle) <= 1 else -1.0) if landed else 0.0
        return self.picture(), reward, landed, False, {}

    def picture(self) -> hac.Array:
        picture = np.zeros((SIZE, SIZE), np.uint8)
        picture[-1, self.paddle - 1 : self.paddle + 2] = picture[self.row, self.column] = 255
        return picture


task = hac.GymnasiumTask(environment=lambda: gymnasium.wrappers.FrameStackObservation(Catch(), 2))
