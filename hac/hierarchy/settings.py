"""Every setting of HAC, with the value that a run gets by default.

One that has `by_rule()` is worked out for each task, and a task's roles change others: see
recipes.py. A new setting needs its old behaviour in upgrades.py.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from hac.settings import (
    BatchSize,
    Count,
    Depth,
    NonNegative,
    Positive,
    Settings,
    Share,
    UpdateRate,
    Whole,
    Width,
    Worlds,
)
from hac.task.goals import GoalSpace
from hac.task.task import Walker

MAX_LAYERS = 5


def per_layer(bottom: Any, above: Any = None) -> Any:
    """The default of a setting that has a value for each layer: layer 0's, and the others'."""
    default = {"bottom": bottom, "above": bottom if above is None else above}
    return msgspec.field(default_factory=default.copy)


def by_rule() -> Any:
    """A layer's setting that has no one default."""
    return msgspec.field(default_factory=dict[str, Any]().copy)


class HacSettings(Settings, kw_only=True):
    """A layer's setting is a list, from layer 0 up."""

    # The hierarchy
    layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)] = 2
    preset: Literal["default", "sparse", "paper"] = "default"
    worlds: Worlds = 8
    horizon: Annotated[int, Meta(ge=1, le=10**6)] = 10  # H: attempts before a layer hands back
    limit_top_layer: bool = False  # the top layer's H attempts end a training episode
    subgoal: GoalSpace | None = None
    relative_subgoals: bool = True  # an offset from the present state, not a place
    reach: list[list[Positive]] = []  # the largest offset, for each layer above 0 and each entry
    frozen: list[int] = []  # layers that neither explore nor learn
    corrections: bool = True  # a subgoal is the step towards the goal, amended by the actor
    planner: bool = False  # the top layer plans on a map, in place of networks
    cell: Positive | None = None  # the side of the map's cells, in the goal's units
    corridors: bool = True  # in three dimensions, the planner searches only around the way

    # The roles of a task that states none
    hand: list[int] = []  # the entries of the state for what moves the goal's object
    walker: Walker | None = None
    upright: list[float] = []  # (3,) the world's z axis in a standing walker's own frame

    # Exploring
    action_scale: Annotated[float, Meta(gt=0, le=1)] = 1.0  # the share of their range that is used
    random_rate: list[Share] = per_layer(0.1, 0.0)  # ε
    noise: list[NonNegative] = by_rule()  # σ, in half-ranges
    noise_memory: list[Share] = per_layer(0.8, 0.0)  # its correlation from attempt to attempt
    fresh_noise: bool = True  # correlated noise starts anew in each episode
    test_rate: Share = 0.3  # λ
    restart_at_goal: bool = False  # a training episode ends at its goal, even if the task's goes on

    # Transitions
    progress: list[NonNegative] = by_rule()  # reward for each threshold gained. 0 is sparse
    n_step: Annotated[int, Meta(ge=1, le=32)] = 1  # steps in a return of layer 0
    discount: list[Share] = by_rule()  # γ
    floor: list[Annotated[float, Meta(le=-1)]] = per_layer(-10.0)  # a failure's score
    miss_penalty: list[NonNegative] = per_layer(0.0)  # for a tested subgoal that is missed
    miss_is_final: bool = False  # a miss has discount 0, rather than going on from where it led
    hindsight_share: list[Share] = per_layer(0.5)  # of each batch, given new goals when sampled
    swapped_share: list[Share] = per_layer(0.0)  # of each batch, given other rows' goals first
    hindsight_copies: Annotated[int, Meta(ge=0, le=64)] = 0  # goals stored for each stretch
    lookahead: list[Count] = by_rule()  # steps into the future that hindsight goals come from
    window_share: list[Share] = per_layer(0.0, 0.5)  # of each batch, cut from any steps
    still_weight: list[Annotated[float, Meta(gt=0, le=1)]] = per_layer(1.0)
    capacity: list[Count] = per_layer(1_000_000, 100_000)  # rows
    kept_episodes: Whole = 0  # if above 0, sets `capacity` by the paper's formula

    # Networks
    scale_inputs: bool = True
    goal_difference: bool = True  # the way from the achieved goal to the goal is an input
    body_frame: bool = False  # layer 0 of a walker sees neither its place nor its heading
    octaves: list[Annotated[int, Meta(ge=0, le=12)]] = per_layer(0)  # of waves over the goals
    see_achieved_goal: bool = True  # networks see the whole state, not only the observation
    blind: list[int] = []  # entries of the state that layer 0 of a hierarchy does not see
    width: list[Width] = per_layer(128, 64)
    depth: list[Depth] = per_layer(2)
    layer_norm: list[bool] = per_layer(True)  # in the critics
    averaged_actor: list[bool] = per_layer(True)  # tests use a slow average of the actor
    twin_critics: list[bool] = per_layer(False)  # TD3's targets: the lower of two, smoothed
    bounded_critic: bool = False  # a sigmoid keeps Q between `floor` and 0

    # Learning
    learning_rate: list[Positive] = per_layer(1e-3)
    target_rate: list[Share] = per_layer(0.05)  # τ. 1 is no target networks
    action_cost: list[NonNegative] = by_rule()  # on the actor's output before tanh
    batch_size: list[BatchSize] = per_layer(128)
    updates_per_step: list[UpdateRate] = per_layer(0.5, 0.05)
    updates_per_episode: Annotated[int, Meta(ge=0, le=100_000)] = 0
    warmup_rows: list[Count] = per_layer(256, 32)  # a layer learns once it holds this many
    warmup_episodes: Whole = 0
    fast_update: bool = True  # explicit gradients where they apply; otherwise autograd

    # Demonstrations
    demonstration_share: Share = 0.25  # of each batch
    cloning_weight: NonNegative = 400.0
    cloning_only: bool = False  # the actors only copy the teacher: a control for experiments
    pretraining_updates: Whole = 6000  # of plain cloning, for each layer, before the first step

    def __post_init__(self) -> None:
        for name in PER_LAYER:
            if isinstance(default := getattr(self, name), dict):
                above = [default.get("above")] * (self.layers - 1)
                setattr(self, name, [default["bottom"], *above] if default else [])


PER_LAYER = [
    field.name
    for field in msgspec.structs.fields(HacSettings)
    if callable(field.default_factory) and isinstance(field.default_factory(), dict)
]
