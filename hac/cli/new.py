"""The `new` command."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro
from tyro.conf import Positional

from hac.cli.summaries import Outcome

Kind = Literal[
    "reach",
    "push",
    "pick",
    "stack",
    "arrange",
    "put",
    "open",
    "carry",
    "walk",
    "drive",
    "fly",
    "steer",
]


@dataclass(kw_only=True)
class New:
    """Write a task for a robot's model, ready to train."""

    # an MJCF or URDF file, or menagerie:NAME
    model: Annotated[Positional[str], tyro.conf.arg(metavar="MODEL")]
    out: Path = Path("task.toml")  # the task file to write
    kind: Kind | None = None  # by default reach, walk, drive or fly, as the model suggests
    objects: int | None = None  # how many to stack or arrange (2), or to put or carry (1)
    into: str | None = (
        None  # the body to put them in: a tray, a bin or a drawer. By default a new tray
    )
    joint: str | None = None  # the drawer or door to open, where the scene has several
    site: str | None = None  # an arm's hand: a site, or a body. By default, the end of the arm
    json: bool = False  # print the result as one JSON object

    def run(self) -> Outcome:
        from hac.scaffold.kinds import Request
        from hac.scaffold.write import write_task

        written = write_task(
            self.model, self.out, Request(self.kind, self.site, self.objects, self.joint, self.into)
        )
        lines = [f"Wrote {self.out}. {written['summary']}"]
        if written["changes"]:
            lines.append(f"Wrote {written['model']}: the model, with")
            lines += [f"  {change}" for change in written["changes"]]
        lines.append(f"Next: {shlex.join(['hac', 'train', str(self.out)])} --until-success 0.95")
        return Outcome(written, "\n".join(lines))
