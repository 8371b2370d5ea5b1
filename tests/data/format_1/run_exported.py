"""Runs a policy from `hac export` with NumPy alone."""

import numpy as np


class Layer:
    def __init__(self, arrays, index):
        prefix = f"{index}/"
        for name in arrays:
            if name.startswith(prefix):
                setattr(self, name.removeprefix(prefix), arrays[name])

    def project(self, state):
        achieved = state[self.entries]
        return np.where(self.clipped, achieved.clip(self.low, self.high), achieved)

    def wrap(self, values):
        return values - self.angles * 2 * np.pi * np.rint(values / (2 * np.pi))

    def reached(self, state, goal):
        off = self.wrap(goal - self.project(state)) / self.threshold
        return np.linalg.norm(off, 2 if self.round else np.inf) <= 1

    def choose(self, state, goal):
        """The actor's choice, in the units of an action or of a subgoal."""
        achieved, parts = self.project(state), [state[self.seen_state], goal[self.seen_goal]]
        if self.differences:
            difference = self.wrap(goal - achieved)
            parts += [difference, np.tanh(difference / self.near)]
        for phases in (achieved * self.frequencies, goal * self.frequencies):
            parts += [np.sin(phases).ravel(), np.cos(phases).ravel()]
        values = ((np.concatenate(parts) - self.mean) * self.scale).clip(-self.limit, self.limit)
        for index in range(self.linear_layers):
            values = np.maximum(values, 0) if index else values
            values = getattr(self, f"weight{index}") @ values + getattr(self, f"bias{index}")
        return self.centre + self.half_range * np.tanh(values)


class Hierarchy:
    def __init__(self, path):
        arrays = np.load(path)
        self.layers = [Layer(arrays, index) for index in range(arrays["layers"])]
        self.horizon = arrays["horizon"]
        self.reset()

    def reset(self):
        self.goals, self.attempts = [None] * len(self.layers), [0] * len(self.layers)

    def act(self, state, end_goal):
        """`state` is an observation followed by its achieved goal."""
        layers, goals, top = self.layers, self.goals, len(self.layers) - 1
        due = top if goals[top] is None else 0
        while due < top:  # upwards, for as long as layers hand back
            self.attempts[due] += 1
            reached = any(layers[i].reached(state, goals[i]) for i in range(due, top + 1))
            if not reached and self.attempts[due] < self.horizon:
                break
            due += 1
        goals[top] = end_goal
        for index in range(due, 0, -1):  # downwards, setting new subgoals
            below, subgoal = layers[index - 1], layers[index].choose(state, goals[index])
            if layers[index].relative:
                subgoal += below.project(state)
            goals[index - 1] = below.wrap(subgoal).clip(below.low, below.high)
            self.attempts[index - 1] = 0
        return layers[0].choose(state, goals[0])
