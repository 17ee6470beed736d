"""SkillOpt-Sleep: one night, by its own command, from a checkout.

Its release 0.2.0 cannot use an OpenAI-compatible server. Commit bdfdc30 can. It mines its own tasks
and rubrics from the chats, and may write CLAUDE.md as well as the skill.

Its settings are the defaults, but for one. It would keep only tasks that share words with the skill,
which for skills as short as these is one to three of sixteen, although every chat used that skill.
"""

import sys

from .meter import serve
from .trial import Outcome, Trial
from .workspace import Workspace


def optimise(trial: Trial) -> Outcome:
    space = Workspace(trial.folder, trial.task)
    space.create(trial.chats)
    config = space.home / ".skillopt-sleep/config.json"
    config.parent.mkdir()
    config.write_text('{"target_task_filter": false}', encoding="utf-8")
    with serve(trial.meter) as url:
        report = space.run(
            *(sys.executable, "-B", "-m", "skillopt_sleep", "run", "--json"),
            *("--backend", "azure_openai", "--model", trial.meter.model.name),
            *("--project", space.project, "--target-skill-path", space.skill),
            *("--scope", "all", "--lookback-hours", "0", "--auto-adopt"),
            PYTHONPATH=str(trial.options.sleep.resolve()),
            PYTHONHASHSEED="0",
            SKILLOPT_SLEEP_WORKERS="2",
            AZURE_OPENAI_AUTH_MODE="openai_compatible",
            AZURE_OPENAI_ENDPOINT=url,
            AZURE_OPENAI_API_KEY="unused",
        )
    if report["n_sessions"] < len(trial.chats) or not trial.meter.spent.calls:
        raise OSError(f"SkillOpt-Sleep missed a chat, or the model: {report}")
    note = "{gate_action}: {n_tasks} tasks, {baseline:.2f} to {candidate:.2f}"
    # Without --auto-adopt, each of its edits waits for `adopt`.
    return Outcome(space.instructions(), note.format(**report), report["adopted"])
