"""Ships the best checkpoint of each task's median seed, from the runs that learning.py left.

python benchmarks/ship.py [RUNS]
"""

import shutil
import sys
from pathlib import Path

from experiments import EXPERIMENTS
from learning import read_results

from hac.store.checkpoints import PRETRAINED

SHIPPED = (
    *("ur5-k3", "pendulum-k3", "reach-k2", "push-k2", "pick-k2", "slide-k2", "maze-k2"),
    *("ant-reacher-k2", "four-rooms-k2", "large-maze-planner", "ant-maze-planner"),
    *("ogbench-medium", "ogbench-large", "ogbench-giant"),
)
HEAD = """# Shipped policies

`hac test NAME` and `hac.load(NAME)` take these. Each is the best checkpoint of the seed with the
median [fresh test](../../docs/results.md), or the lower of two. `benchmarks/ship.py` copies them.

| task | the command that made it |
|---|---|
"""

if __name__ == "__main__":
    runs, lines = Path(sys.argv[1] if sys.argv[1:] else "models/benchmarks"), []
    for name in SHIPPED:
        results = [row for (experiment, _), row in read_results().items() if experiment == name]
        if results:
            results.sort(key=lambda row: (row["test"]["success_rate"], row["seed"]))
            median, task = results[(len(results) - 1) // 2], EXPERIMENTS[name].task
            source = runs / f"{name}-s{median['seed']}" / median["checkpoint"]
            shutil.copyfile(source, PRETRAINED / f"{task}.safetensors")
            command = f"python benchmarks/learning.py {name} --seeds {median['seed']}"
            lines.append(f"| `{task}` | `{command}` |\n")
    (PRETRAINED / "README.md").write_text(HEAD + "".join(lines))
