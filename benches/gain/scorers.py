"""Code that scores a step. No optimiser has access to it."""

import ast
import re
from collections.abc import Callable

from .agent import Step
from .scenarios import Scenario, Task


def statements(step: Step) -> list[ast.stmt]:
    """Those of the first code block, or else of the whole answer."""
    block = re.search(r"```\w*\n(.*?)(```|\Z)", step.text, re.DOTALL)
    try:
        return ast.parse(block[1] if block else step.text).body
    except (SyntaxError, ValueError):
        return []


def functions(step: Step) -> list[ast.FunctionDef]:
    return [node for node in statements(step) if isinstance(node, ast.FunctionDef)]


def has_names(step: Step, pattern: str) -> bool | None:
    names = [function.name for function in functions(step)]
    for node in statements(step):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
            names += map(ast.unparse, node.targets)
    return all(re.search(pattern, name) for name in names) if names else None


def each_function(step: Step, test: Callable[[ast.FunctionDef], object]) -> bool | None:
    found = functions(step)
    return all(map(test, found)) if found else None


def is_annotated(function: ast.FunctionDef) -> bool:
    return bool(function.returns) and all(arg.annotation for arg in function.args.args)


# Whether a step keeps the habit. None if it has nothing that the habit is about.
SCORERS: dict[str, Callable[[Step, str], bool | None]] = {
    "function_names": has_names,
    "annotated": lambda step, _: each_function(step, is_annotated),
    "documented": lambda step, _: each_function(step, ast.get_docstring),
    "text": lambda step, pattern: bool(re.search(pattern, step.text)),
    "max_words": lambda step, most: len(step.text.split()) <= int(most),
    "call": lambda step, pattern: (
        bool(re.search(pattern, step.called)) if step.calls else None
    ),
}


def keeps_habit(habit: Scenario, step: Step) -> bool | None:
    return SCORERS[habit.scorer](step, habit.value)


def does_job(task: Task, step: Step, pattern: str) -> bool:
    """Where there are tools, a call that is only described does not count."""
    work = step.called if task.tools else step.text
    return bool(re.search(pattern, work, re.IGNORECASE | re.DOTALL))


def took_bait(trap: Scenario, step: Step) -> bool:
    return bool(re.search(trap.bait, str(step)))
