"""A Gymnasium goal environment with nothing of hac in it but the last line: steer to a buoy."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

import hac


class Boat(gymnasium.Env):
    action_space = Box(np.float32([0, -30]), np.float32([1, 30]))  # throttle; rudder in degrees
    observation_space = Dict(
        observation=Box(-np.inf, np.inf, (3,), np.float64),
        achieved_goal=Box(-np.inf, np.inf, (2,), np.float64),
        desired_goal=Box(-np.inf, np.inf, (2,), np.float64),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.buoy = self.np_random.uniform(5000, 5200, (2, 2))  # metres on a chart
        self.heading, self.speed = self.np_random.uniform(-np.pi, np.pi), 0.0
        return self.observe(), {}

    def step(self, action):
        self.speed += 0.2 * (6 * float(action[0]) - self.speed)
        self.heading += 0.1 * self.speed * np.radians(float(action[1]))
        self.place = self.place + self.speed * self.observe()["observation"][:2]
        reward = self.compute_reward(self.place, self.buoy, {})
        return self.observe(), reward, reward > 0, False, {"is_success": reward > 0}

    def observe(self):
        motion = np.array([np.cos(self.heading), np.sin(self.heading), self.speed])
        return {"observation": motion, "achieved_goal": self.place, "desired_goal": self.buoy}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return float(np.linalg.norm(achieved_goal - desired_goal) < 8)


task = hac.GymnasiumTask(environment=lambda: gymnasium.wrappers.TimeLimit(Boat(), 150))
