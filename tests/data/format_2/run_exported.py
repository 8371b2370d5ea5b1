"""Runs a policy from `hac export` with NumPy alone."""

import numpy as np


class Part:
    """The arrays of one layer, and the space of its goals."""

    orientation = ()  # a walker's quaternion, as entries of the state

    def __init__(self, arrays, index):
        prefix = f"{index}/"
        for name in arrays:
            if name.startswith(prefix):
                setattr(self, name.removeprefix(prefix), arrays[name].copy())

    def project(self, state):
        achieved = state[self.entries]
        return np.where(self.clipped, achieved.clip(self.low, self.high), achieved)

    def wrap(self, values):
        return values - self.angles * 2 * np.pi * np.rint(values / (2 * np.pi))

    def reached(self, state, goal):
        off = self.wrap(goal - self.project(state)) / self.threshold
        return np.linalg.norm(off, 2 if self.round else np.inf) <= 1

    def vertical(self, state):
        w, x, y, z = state[self.orientation]
        return np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])


class Layer(Part):
    def from_the_body(self, state, way):
        """What a walker sees of its tilt, its velocity and the way to its goal."""
        w, _, _, z = state[self.orientation]
        cosine, sine = w * w - z * z, 2 * w * z
        turn = np.array([[cosine, sine], [-sine, cosine]]) / (w * w + z * z + 1e-9)
        velocity = turn @ state[self.velocity] if len(self.velocity) else []
        distance = np.linalg.norm(ahead := turn @ way[:2])
        heading = ahead / max(distance, 0.25), [min(distance, 1)], np.tanh(way[2:])
        return [self.vertical(state), velocity, *heading]

    def choose(self, state, goal):
        """The actor's choice, in the units of an action or of a subgoal."""
        achieved, parts = self.project(state), [state[self.seen_state], goal[self.seen_goal]]
        difference = self.wrap(goal - achieved)
        if len(self.orientation):
            parts += self.from_the_body(state, difference / self.near)
        elif self.differences:
            parts += [difference, np.tanh(difference / self.near)]
        for phases in (achieved * self.frequencies, goal * self.frequencies):
            parts += [np.sin(phases).ravel(), np.cos(phases).ravel()]
        values = ((np.concatenate(parts) - self.mean) * self.scale).clip(-self.limit, self.limit)
        for index in range(self.linear_layers):
            values = np.maximum(values, 0) if index else values
            values = getattr(self, f"weight{index}") @ values + getattr(self, f"bias{index}")
        return self.centre + self.half_range * np.tanh(values)


class Planner(Part):
    """One episode's copy of the map. Cells are whole numbers, and `origin` is the first held."""

    target = None

    def index(self, cell):
        """Where a cell is in the arrays, once they have grown to hold it and a margin."""
        if not self.visited.size:
            self.origin = cell
        before = np.maximum(self.origin - cell + self.margin, 0)
        after = np.maximum(cell + self.margin + 1 - self.origin - self.visited.shape, 0)
        if before.any() or after.any():
            pads, self.origin = np.column_stack([before, after]).tolist(), self.origin - before
            self.visited, self.failures = np.pad(self.visited, pads), np.pad(self.failures, pads)
            self.blocked = np.pad(self.blocked, [*pads, (0, 0)])
        return tuple(cell - self.origin)

    def plan(self):
        """Each cell's cost to the goal, and its first move, by relaxing until nothing changes."""
        self.index(self.here)
        goal, (factor, _, _) = self.index(self.target), self.failure
        failed, axes = 1.0 * (self.failures > 0), range(self.visited.ndim)
        walls = failed + sum(np.roll(failed, move, axes) for move in self.moves)
        entering = np.where(
            self.visited, 1, self.unknown_cost * factor ** self.failures.astype(float)
        )
        entering += self.clearance * (walls / (len(self.moves) + 1))
        costs = [np.roll(entering, -move, axes) * np.linalg.norm(move) for move in self.moves]
        costs = np.rint(100 * (np.stack(costs, axis=-1) * factor ** self.blocked.astype(float)))
        remaining, before = np.full(failed.shape, np.inf), None
        remaining[goal], inside = 0, (slice(1, -1),) * failed.ndim
        while not np.array_equal(remaining, before):
            padded = np.pad(before := remaining, 1, constant_values=np.inf)
            totals = costs + np.stack([np.roll(padded, -m, axes)[inside] for m in self.moves], -1)
            remaining = np.minimum(remaining, totals.min(axis=-1))
        self.corner, self.costs, self.first_moves = self.origin, remaining, totals.argmin(axis=-1)
        self.best, self.waited = self.cost(self.here), 0

    def cost(self, cell):
        return self.costs[tuple(cell - self.corner)]

    def cells_ahead(self):
        cells = [self.here]
        while len(cells) <= self.ahead and self.cost(cells[-1]):
            cells.append(cells[-1] + self.moves[self.first_moves[tuple(cells[-1] - self.corner)]])
        return cells[1:]

    def blame(self, which, amount):
        """Add to the failures of some of the moves from here, in both directions."""
        at = self.here - self.origin
        for move in np.flatnonzero(which):
            for index in ((*at, move), (*at + self.moves[move], -1 - move)):
                self.blocked[index] = np.clip(self.blocked[index] + amount, 0, self.failure[1])

    def enter(self, cell):
        at = self.index(cell)
        self.visited[at], self.failures[at], self.here = True, 0, cell

    def watch(self, state, end_goal):
        """On every step: note where the robot has been, and what has stopped it."""
        places = self.project(state)[self.from_goal], end_goal[self.from_goal]
        cell, target = np.floor(np.divide(places, self.cell)).astype(int)
        if self.target is None or (target != self.target).any():
            self.target = target
            self.enter(cell)
            self.plan()
        elif not (len(self.orientation) and self.vertical(state) @ self.upright < 0.5):
            self.follow(cell)

    def follow(self, cell):
        self.waited += 1
        if (cell != self.here).any():
            self.blame((self.moves == cell - self.here).all(axis=1), -self.failure[2])
            self.enter(cell)
            if not ((cell >= self.corner) & (cell < self.corner + self.costs.shape)).all():
                self.plan()
            elif (cost := self.cost(cell)) < self.best:
                self.pace = self.pace + 0.01 * (self.waited - self.pace)
                self.best, self.waited = cost, 0
        if self.waited >= np.clip(self.patience[0] * self.pace, *self.patience[1:]):
            self.waited = 0
            if ahead := self.cells_ahead():
                self.blame(self.moves @ (ahead[0] - self.here) > 0, 1)
                for at in map(tuple, ahead - self.origin):
                    if not self.visited[at]:
                        self.failures[at] = min(self.failures[at] + 1, self.failure[1])
                        break
                self.plan()

    def choose(self, state, end_goal):
        ahead = self.cells_ahead()
        if ahead and self.cost(ahead[-1]):
            return (ahead[-1] + 0.5) * self.cell
        return end_goal[self.from_goal]


class Hierarchy:
    def __init__(self, path):
        self.arrays = arrays = dict(np.load(path))
        count = int(arrays["layers" if arrays["format"] == 1 else "learned_layers"])
        self.learned = [Layer(arrays, index) for index in range(count)]
        self.plans = "planner/cell" in arrays
        self.horizons = [arrays["horizon"]] * (count - 1) + [1]  # a waypoint moves on each time
        self.description = str(arrays.get("description", "{}"))  # JSON
        self.reset()

    def reset(self):
        self.layers = self.learned + [Planner(self.arrays, "planner")] * self.plans
        self.goals, self.attempts = [None] * len(self.layers), [0] * len(self.layers)

    def act(self, state, end_goal):
        """`state` and `end_goal` are as `description` names them."""
        layers, goals, top = self.layers, self.goals, len(self.layers) - 1
        due = top if goals[top] is None else 0
        while due < top:  # upwards, for as long as layers hand back
            self.attempts[due] += 1
            reached = any(layers[i].reached(state, goals[i]) for i in range(due, top + 1))
            if not reached and self.attempts[due] < self.horizons[due]:
                break
            due += 1
        goals[top] = end_goal
        if self.plans:
            layers[top].watch(state, end_goal)
        for index in range(due, 0, -1):  # downwards, setting new subgoals
            below, subgoal = layers[index - 1], layers[index].choose(state, goals[index])
            if getattr(layers[index], "relative", False):
                subgoal += below.project(state)
            goals[index - 1] = below.wrap(subgoal).clip(below.low, below.high)
            self.attempts[index - 1] = 0
        return layers[0].choose(state, goals[0])
