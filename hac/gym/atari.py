"""Atari games: whole games with true scores, seen as four stacked 84×84 grey frames."""

from typing import Any

import gymnasium
import numpy as np

from hac.errors import import_extra

STICKINESS = "repeat_action_probability"


def make_atari(identifier: str, arguments: dict[str, Any]) -> Any:
    import_extra("cv2", "atari")
    ale = import_extra("ale_py", "atari")
    gymnasium.register_envs(ale)
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    # AtariPreprocessing skips frames, so the emulator must not skip them as well.
    ours: dict[str, Any] = {"frameskip": 1, STICKINESS: 0.0}
    game = gymnasium.make(identifier, **arguments | ours, disable_env_checker=True)
    assert game.spec
    game = Rewound(game, (gymnasium.spec(game.spec.id).kwargs | arguments)[STICKINESS])
    game = gymnasium.wrappers.AtariPreprocessing(game, frame_skip=4, screen_size=84)
    return gymnasium.wrappers.FrameStackObservation(game, 4)


class Rewound(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Starts each game from one snapshot, and makes actions sticky in the emulator's stead.

    Sticky actions (Machado et al., 2018) are all that the emulator's seed decides. Drawn here,
    they follow the episode's seed without the tenth of a second that reseeding it costs.
    """

    def __init__(self, game: Any, stickiness: float) -> None:
        super().__init__(game)
        self.stickiness, self.emulator = float(stickiness), game.unwrapped.ale
        self.snapshot = self.emulator.cloneState(include_rng=True)
        self.held: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self.emulator.restoreState(self.snapshot)
        self.held = None
        return self.env.reset(options=options)

    def step(self, action: Any) -> Any:
        if self.np_random.random() >= self.stickiness:
            self.held = action
        return self.env.step(0 * action if self.held is None else self.held)
