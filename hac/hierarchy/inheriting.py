"""What a new run takes from the checkpoint that it starts from, besides the weights."""

from hac.errors import InputError
from hac.hierarchy import recipes
from hac.hierarchy.settings import HacSettings, flat, settled
from hac.settings import Values, check, merge, plain
from hac.task.task import Task

# Weights mean nothing without these: the networks' shapes, inputs, outputs and rewards.
OF_EACH_LAYER = (
    *("width", "depth", "layer_norm", "averaged_actor", "twin_critics", "octaves"),
    *("progress", "discount", "floor", "action_cost"),
)
OF_ANY_LAYER = ("roles", "scale_inputs", "goal_difference", "see_achieved_goal", "bounded_critic")
OF_THE_BOTTOM = ("blind", "action_scale", "skills", "n_step", "hand")
OF_THOSE_ABOVE = ("corrections", "relative_subgoals", "wayfinding")


def start_from(task: Task, given: Values, origin: Values | None) -> Values:
    """The user's settings; or, for a checkpoint with the settings `origin`, all of them."""
    asked = merge(task.recommended("hac"), given)
    if origin is None:
        if asked.get("frozen"):
            raise InputError("`frozen` layers would stay random. Load them with --init.")
        return given
    new = settled(flat(recipes.configure(task, given, report=False)))
    old = check(origin, HacSettings)
    taken: Values = {}
    layers = asked.get("init_layers")
    # Of a parked arm, the hand carries over. The base has yet to learn to drive.
    was_parked = bool(task.spec.roles and task.spec.roles.carrier) and old.layers < new.layers
    if was_parked and 0 in new.frozen:
        raise InputError("`frozen`: layer 0 also drives, which --init has not learned to do.")
    if layers is None and was_parked:
        layers = taken["init_layers"] = [0]
    elif layers is None and (old.planner or new.planner):
        # A walker is reused in another place: the learned layers carry over, and the map does not.
        same_map = old.planner and new.planner and new.layers - 1 in new.frozen
        if not same_map:
            layers = list(range(min(old.layers - old.planner, new.layers - new.planner)))
            taken["init_layers"] = layers
    layers = range(new.layers) if layers is None else layers
    if not set(new.frozen) <= set(layers):
        raise InputError("`frozen` layers would stay random. Load them with --init.")

    loaded = [layer for layer in layers if 0 <= layer < min(old.layers, new.layers)]
    names = [*OF_ANY_LAYER, *OF_THE_BOTTOM * (0 in loaded), *OF_THOSE_ABOVE * any(loaded)]
    if old.layers == 1:
        names = [name for name in names if name != "blind"]
        taken["blind"] = []  # it saw everything
    olds, news = flat(plain(old)), flat(plain(new))
    taken |= {name: olds[name] for name in names} | ({"skills": True} if was_parked else {})
    met_walls, chosen = any(old.recipe.octaves), asked.get("init_layers") or any(new.frozen)
    if new.recipe.wayfinding and not (met_walls or chosen):
        taken.pop("wayfinding", None)  # so upper layers from an open floor do not fit
    for name in OF_EACH_LAYER:
        taken[name] = [(olds if n in loaded else news)[name][n] for n in range(new.layers)]
    if old.recipe.bounded_critic:  # it holds for every layer, and needs the sparse reward
        taken |= {"progress": [0] * new.layers, "floor": [old.floor[0]] * new.layers}
    if 0 in loaded:  # it sees the goal from its heading only if it did
        framed = old.recipe.walker and old.recipe.walker.body_frame
        unframed = news["walker"] and news["walker"] | {"body_frame": False}
        taken["walker"] = olds["walker"] if framed else unframed
        taken["without"] = [rule for rule in old.without if rule == "stride"]
    if old.planner and new.planner and new.layers - 1 in loaded:
        taken["cell"] = old.cell
        if "cell" in given and new.cell != old.cell:
            raise InputError(
                f"`cell`: the map in --init has cells of {old.cell:g}, and cannot be read with "
                "others. Leave `cell` out, or take only the layers below it, with --init-layers."
            )
    if not task.spec.base:  # whose layer 0 takes any place as a goal
        taken |= _subgoals(old, new, loaded)
    return recipes.configure(task, given, plain(taken), report=False)


def _subgoals(old: HacSettings, new: HacSettings, loaded: list[int]) -> Values:
    """The old space where it was of other quantities, or else its thresholds in the new bounds."""
    if not (old.subgoal and new.subgoal):
        return {}
    taken: Values = {"subgoal": plain(old.subgoal)}
    if old.subgoal.entries == new.subgoal.entries:
        taken["subgoal"] |= {"low": new.subgoal.low, "high": new.subgoal.high}
    elif not any(loaded):  # the new layers above were settled for other subgoals
        taken["action_cost"] = {"bottom": old.action_cost[0]}
    if any(loaded) and old.layers == new.layers:
        taken |= {"reach": old.reach, "horizon": old.horizon}
    return taken
