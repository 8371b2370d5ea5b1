"""One update of the default recipe: ours, eager torch, jitted JAX, and its products alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from timing import take_turns

from hac.learn.actor_critic import ActorCritic, Batch, Hyperparameters
from hac.learn.fast_actor_critic import FastActorCritic
from hac.learn.networks import NORM_EPSILON, perceptron

INPUTS, ACTIONS, WIDTH, SIZE = 36, 8, 128, 128  # as for an ant
CONSTANTS = Hyperparameters(action_cost=0.08, actor_every=2, averaged=True)
TURN = 40  # updates


def update() -> dict[str, Any]:
    random = np.random.default_rng(0)
    shapes: Any = (SIZE, INPUTS), (SIZE, ACTIONS), SIZE, SIZE, (SIZE, INPUTS)
    parts: Any = [[random.random(shape, np.float32) for shape in shapes] for _ in range(TURN)]
    batches = [Batch(*columns) for columns in parts]
    work = {
        "fast": _ours(FastActorCritic, batches),
        "eager": _ours(ActorCritic, batches),
        "jax": _jax(batches, 4),  # as many as training makes between two steps of its worlds
        "jax_long": _jax(batches, TURN),
        "products": _products(),
    }
    return {f"{name}_ms": 1000 * value / TURN for name, value in take_turns(work, 30).items()}


def _networks() -> tuple[torch.nn.Sequential, torch.nn.Sequential]:
    critic = perceptron(INPUTS + ACTIONS, 1, WIDTH, 2, normalised=True)
    return perceptron(INPUTS, ACTIONS, WIDTH, 2), critic


def _ours(kind: type[ActorCritic], batches: list[Batch]) -> Callable[[], Any]:
    learner = kind(*_networks(), CONSTANTS, "cpu")
    if kind is ActorCritic:
        learner.actor_adam, learner.critic_adam = (
            torch.optim.Adam(each.parameters(), fused=True)
            for each in (learner.actor, learner.critic)
        )
    return lambda: [learner.update(batch) for batch in batches]


def _products() -> Callable[[], Any]:
    """Those of the first two layers, which are nearly all of the arithmetic."""
    hidden, square = np.ones((WIDTH, SIZE), np.float32), np.ones((WIDTH, WIDTH), np.float32)
    wide = INPUTS + ACTIONS
    inputs, first = np.ones((wide, SIZE), np.float32), np.ones((WIDTH, wide), np.float32)

    def two_updates() -> None:
        for _ in range(
            2 * 3 + 2
        ):  # forwards: both targets and the critic; the actor and the critic
            _ = first @ inputs, square @ hidden
        for _ in range(2 + 1):  # backwards, with the weights' gradients
            _ = hidden @ hidden.T, square.T @ hidden, hidden @ inputs.T
        _ = square.T @ hidden  # back through the critic, for the actor

    return lambda: [two_updates() for _ in range(TURN // 2)]  # type: ignore[func-returns-value]


def _jax(batches: list[Batch], per_call: int) -> Callable[[], Any]:
    """Each compiled call makes `per_call` updates."""
    import jax
    import optax
    from jax import numpy as jnp

    adam = optax.adam(CONSTANTS.learning_rate)

    def forward(weights: Any, values: Any, normalised: bool) -> Any:
        for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            values = values @ weight + bias
            if normalised:
                values *= jax.lax.rsqrt((values**2).mean(1, keepdims=True) + NORM_EPSILON)
            values = jax.nn.relu(values)
        return values @ weights[-2] + weights[-1]

    def value(critic: Any, inputs: Any, actions: Any) -> Any:
        return forward(critic, jnp.hstack([inputs, actions]), True)[:, 0]

    def descend(state: Any, name: str, loss: Any) -> Any:
        change, moments = adam.update(jax.grad(loss)(state[name]), state[f"{name} adam"])
        return state | {name: optax.apply_updates(state[name], change), f"{name} adam": moments}

    def two_updates(state: Any, pair: Any) -> Any:
        for inputs, actions, rewards, discounts, later in zip(*pair, strict=True):
            chosen = jnp.tanh(forward(state["target actor"], later, False))
            targets = rewards + discounts * value(state["target critic"], later, chosen)
            error = lambda critic: ((value(critic, inputs, actions) - targets) ** 2).mean()  # noqa: B023, E731
            state = descend(state, "critic", error)

        def loss(actor: Any) -> Any:
            outputs = forward(actor, inputs, False)
            worth = value(state["critic"], inputs, jnp.tanh(outputs)).mean()
            return CONSTANTS.action_cost * (outputs**2).mean() - worth

        state = descend(state, "actor", loss)
        for slow, name in (
            ("target actor", "actor"),
            ("target critic", "critic"),
            ("mean", "actor"),
        ):
            state[slow] = optax.incremental_update(state[name], state[slow], CONSTANTS.target_rate)
        return state, None

    actor, critic = ([jnp.array(p.detach().numpy().T) for p in n.parameters()] for n in _networks())
    state = {"actor": actor, "target actor": actor, "mean": actor, "actor adam": adam.init(actor)}
    state |= {"critic": critic, "target critic": critic, "critic adam": adam.init(critic)}
    columns = map(np.stack, zip(*(batch[:5] for batch in batches), strict=True))
    pairs = [column.reshape(-1, per_call // 2, 2, *column.shape[1:]) for column in columns]
    call = jax.jit(lambda state, pairs: jax.lax.scan(two_updates, state, pairs)[0])

    def turn() -> None:
        nonlocal state
        for some in zip(*pairs, strict=True):
            state = jax.block_until_ready(call(state, some))

    turn()
    return turn
