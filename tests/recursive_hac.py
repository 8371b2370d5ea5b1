"""HAC for one world, as the recursion that the paper describes. It shares no code with `hac`.

The world is a point on a line of whole numbers. Actions come from a function that is passed in, so
that this and the lockstep code can be given the same ones.
"""


class RecursiveHac:
    def __init__(self, layers, horizon, max_steps, limit_top, choose, discount=0.98):
        self.layers, self.horizon, self.max_steps = layers, horizon, max_steps
        self.limit_top, self.choose, self.discount = limit_top, choose, discount
        self.rows = [[] for _ in range(layers)]

    def episode(self, start, end_goal):
        self.state, self.steps = start, 0
        self.goals = [None] * (self.layers - 1) + [end_goal]
        self.run(self.layers - 1, quiet=False)

    def reaches(self, layer, state, goal):
        threshold = 0 if layer == self.layers - 1 else 1
        return abs(state - goal) <= threshold

    def store(self, layer, state, action, next_state, goal):
        done = self.reaches(layer, next_state, goal)
        score = (0, 0) if done else (-1, self.discount)
        self.rows[layer].append((state, action, next_state, goal, *score))

    def run(self, layer, quiet):
        """Pursue this layer's goal until it hands back. Returns the attempts that it made."""
        goal, stretch = self.goals[layer], []
        while True:
            before = self.state
            proposal, tested = self.choose(layer, before, goal, quiet)
            action = proposal
            if layer == 0:
                self.state += proposal
                self.steps += 1
            else:
                self.goals[layer - 1] = proposal
                attempts_below = self.run(layer - 1, quiet or tested)
                if not self.reaches(layer - 1, self.state, proposal):
                    action = self.state
                    if (quiet or tested) and attempts_below == self.horizon:
                        self.rows[layer].append(
                            (before, proposal, self.state, goal, -self.horizon, 0)
                        )
            self.store(layer, before, action, self.state, goal)
            stretch.append((before, action, self.state))

            higher = range(layer, self.layers)
            limited = layer < self.layers - 1 or self.limit_top
            if (
                any(self.reaches(other, self.state, self.goals[other]) for other in higher)
                or (limited and len(stretch) == self.horizon)
                or self.steps == self.max_steps
            ):
                for row in stretch:
                    self.store(layer, *row, self.state)
                return len(stretch)
