from hac.robots.rules import Rules
from hac.sim.task import Findings


def diagnose(rules: Rules) -> Findings:
    return Findings([], [])
