"""HAC for one world, as the recursion that the paper describes. It shares no code with `hac`.

The world is a point on a line of whole numbers. Actions come from a function that is passed in, so
that this and the lockstep code can be given the same ones.
"""

from dataclasses import dataclass


@dataclass
class RecursiveHac:
    layers: int
    horizon: int
    max_steps: int
    choose: object
    preset: str  # all but the paper's: no limit on top, no stored hindsight, and misses go on
    ends_at_goal: bool
    cliff: int  # an episode fails here

    def __post_init__(self):
        self.paper = self.preset == "paper"
        self.rows = [[] for _ in range(self.layers)]

    def episode(self, start, end_goal):
        self.state, self.steps, self.failed, self.over = start, 0, False, False
        self.goals = [None] * (self.layers - 1) + [end_goal]
        self.top_attempts = 0
        while not self.over:  # the top layer holds a goal that does not end the episode
            self.run(self.layers - 1, under_test=False)

    def reaches(self, layer, state, goal):
        threshold = 0 if layer == self.layers - 1 else 1
        return abs(state - goal) <= threshold

    def store(self, layer, state, action, next_state, failed, goal, missed=False):
        reached = self.reaches(layer, next_state, goal)
        reward, discount = (0 if reached else -1), 0.98 if self.paper or not layer else 0.95
        if reached and (self.ends_at_goal or layer < self.layers - 1):
            discount = 0
        if missed:
            reward, discount = (-self.horizon, 0) if self.paper else (reward - 1, discount)
        if failed:
            reward, discount = (-self.horizon if self.paper else -15 if layer else -30), 0
        if self.preset == "default":  # on this line: a gain of 1, and ten steps of foresight
            threshold = 0.5 if layer == self.layers - 1 else 1
            progress = (abs(goal - state) - abs(goal - next_state)) / threshold
            reward, discount = (-10, 0) if failed else (progress + reached, 0.9)
        self.rows[layer].append((state, action, next_state, goal, reward, discount))

    def move(self, action):
        self.state += action
        self.steps += 1
        success = self.state == self.goals[-1]
        self.failed = self.state == self.cliff and not success
        self.over = self.failed or self.steps == self.max_steps or (success and self.ends_at_goal)

    def run(self, layer, under_test):
        """Pursue this layer's goal until it hands back. Returns the attempts that it made."""
        goal, stretch = self.goals[layer], []
        while True:
            before = self.state
            proposal, tested = self.choose(layer, before, goal, under_test)
            action = proposal
            if layer == 0:
                self.move(proposal)
            else:
                self.goals[layer - 1] = proposal
                attempts_below = self.run(layer - 1, under_test or tested)
                if not self.reaches(layer - 1, self.state, proposal):
                    action = self.state
                    if (under_test or tested) and attempts_below == self.horizon:
                        self.store(layer, before, proposal, self.state, self.failed, goal, True)
            stretch.append((before, action, self.state, self.failed))
            self.store(layer, *stretch[-1], goal)

            higher = range(layer, self.layers)
            is_top = layer == self.layers - 1
            self.top_attempts += is_top
            self.over |= self.paper and self.top_attempts == self.horizon
            if (
                any(self.reaches(other, self.state, self.goals[other]) for other in higher)
                or (not is_top and len(stretch) == self.horizon)
                or self.over
            ):
                for row in stretch if self.paper else ():
                    self.store(layer, *row, self.state)
                return len(stretch)
