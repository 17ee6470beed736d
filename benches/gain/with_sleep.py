"""SkillOpt-Sleep on default settings: one night, by its own command, from a checkout.

Its release 0.2.0 cannot use an OpenAI-compatible server. Commit bdfdc30 can. It mines its own tasks
and rubrics from the chats, and may write CLAUDE.md as well as the skill.
"""

import sys

from .meter import serve
from .trial import Outcome, Trial
from .workspace import Workspace


def optimise(trial: Trial) -> Outcome:
    space = Workspace(trial.folder, trial.task)
    space.create(trial.chats)
    with serve(trial.meter) as url:
        report = space.run(
            *(sys.executable, "-B", "-m", "skillopt_sleep", "run", "--json"),
            *("--backend", "azure_openai", "--model", trial.meter.model.name),
            *("--project", space.project, "--target-skill-path", space.skill),
            *("--scope", "all", "--lookback-hours", "0", "--auto-adopt"),
            PYTHONPATH=str(trial.options.sleep.resolve()),
            PYTHONHASHSEED="0",
            AZURE_OPENAI_AUTH_MODE="openai_compatible",
            AZURE_OPENAI_ENDPOINT=url,
            AZURE_OPENAI_API_KEY="unused",
        )
    if report["n_sessions"] < len(trial.chats) or not trial.meter.spent.calls:
        raise OSError(f"SkillOpt-Sleep missed a chat, or the model: {report}")
    note = "{gate_action}: {n_tasks} tasks, {baseline:.2f} to {candidate:.2f}"
    # Without --auto-adopt, each of its edits waits for `adopt`.
    return Outcome(space.instructions(), note.format(**report), report["adopted"])
