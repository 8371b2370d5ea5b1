"""Works out what kind of robot a model is, and drafts that kind of task."""

from typing import NamedTuple

from hac.errors import InputError
from hac.robots.actuators import find_trunks
from hac.robots.anatomy import hand_sites, names, subtree
from hac.robots.new import limbs
from hac.robots.new.draft import Draft
from hac.robots.new.push import draft_push
from hac.robots.new.reach import draft_reach
from hac.robots.new.walk import draft_walk

LEG_WORDS = ("leg", "foot", "thigh", "calf", "knee", "shin", "hip", "coxa", "femur", "tibia")


class Request(NamedTuple):
    """The flags of `hac new`."""

    kind: str | None = None
    site: str | None = None


def draft_task(draft: Draft, request: Request) -> str:
    """Returns the kind."""
    kind = request.kind or _choose_kind(draft, request.site)
    _draft_task(draft, kind, request.site)
    return kind


def _choose_kind(draft: Draft, site: str | None) -> str:
    model = draft.model
    if find_trunks(model, draft.robot):
        return "walk"
    robot = draft.robot
    first = [body for body in limbs.branches(model, 0) if robot[body]]
    if len(first) < 2 or len(set(model.body_rootid[first])) > 1 or site:
        return "reach"
    # A URDF does not say whether its base is fixed.
    known = " ".join(names(model, "body") + names(model, "joint")).lower()
    if any(word in known for word in LEG_WORDS):
        return "walk"
    tips = [site for body in first for site in hand_sites(model, subtree(model, body))]
    choices = ", ".join(model.site(site).name for site in tips) or "a site or a body"
    raise InputError(
        f"{draft.name} has {len(first)} limbs on a fixed base, which may be legs or arms. Give "
        f"--kind walk, or else name the hand with --site: {choices}."
    )


def _draft_task(draft: Draft, kind: str, site: str | None) -> None:
    if kind == "walk":
        if site is not None:
            raise InputError("--site names an arm's hand, and is for --kind reach or --kind push.")
        draft_walk(draft)
    elif find_trunks(draft.model, draft.robot):
        raise InputError(
            f"{draft.name} is free to travel, and --kind {kind} is for an arm on a fixed base. "
            "Use --kind walk, or take its free joint away."
        )
    else:
        (draft_push if kind == "push" else draft_reach)(draft, site)
