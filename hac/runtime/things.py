"""What a task tells a policy of its things and of what stands around them.

Lengths are in the state's own unit. Nothing here says what depends on what.
"""

from dataclasses import dataclass, field

NONE = -1  # in place of an entry or a number that a thing does not have


@dataclass
class Box:
    """A solid part of the scene, or the inside of a container.

    Attributes:
        name: of its body.
        centre, half: (3,) in the world, and `axes` (3, 3), whose columns are its own.
        carrier: the number of the drawer or the door that moves it. It is given where that one's
            `value` is 0.
        follows: for a container that may start anywhere, the number of an object that is to be in
            it. Its x and y are given from those of that one's goal.
    """

    name: str
    centre: list[float]
    half: list[float]
    axes: list[list[float]]
    carrier: int = NONE
    follows: int = NONE


@dataclass
class Object:
    """A loose body, a drawer or a door that is moved by its handle, or a switch.

    Attributes:
        goal: where its entries begin in the goal, if it has any: x, y and z, or else one.
        place, orientation: where the x, y and z of its origin or its handle begin in the state,
            and its quaternion.
        pose: (7,) those of a handle or a button's top where `value` is 0, if the state lacks them.
            A switch that has no button has neither.
        centre, half: (3,) of a box around it, in its own frame.
        round: whether it is as wide from every side, as it stands.
        axis, anchor: (3,) of its joint, in the world's frame, where only a hinge has an anchor. A
            button's axis is the direction in which it is pressed.
        value: the entry of the state for its joint's position, or for a switch's 0 or 1.
        limits: (2,) of that position; or 0, and how far a button can be pressed.
        gear: the length, or the radians, that its joint moves for each unit of `value`.
        knob: whether its handle is gripped from the sides, and not along the way that it moves.
        grip: how far above its centre a tall object is taken hold of.
        yaw: the entry of the goal for its heading, if there is one.
        upright: (3,) the direction in its own frame that is to stay up, if one is.
        inside: the container that it is to be in, from its floor to its rim.
    """

    name: str
    goal: int
    place: int
    orientation: int
    half: list[float]
    centre: list[float] = field(default_factory=lambda: [0.0] * 3)
    round: bool = False
    axis: list[float] = field(default_factory=list)
    anchor: list[float] = field(default_factory=list)
    switch: bool = False
    pose: list[float] = field(default_factory=list)
    value: int = NONE
    limits: list[float] = field(default_factory=list)
    gear: float = 1.0
    grip: float = 0.0
    yaw: int = NONE
    upright: list[float] = field(default_factory=list)
    inside: Box | None = None
    knob: bool = False
