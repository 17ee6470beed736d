"""skillopt on default settings: `import`, and the one round that a heartbeat gives to new chats."""

from .meter import TIMEOUT_SECS, serve
from .scenarios import Json
from .trial import Outcome, Trial
from .workspace import Workspace

CONFIG = """\
[model]
base_url = "{url}"
name = "{name}"
timeout_secs = {timeout}
"""


def configure(space: Workspace, url: str, model: str, more: str = "") -> None:
    config = CONFIG.format(url=url, name=model, timeout=TIMEOUT_SECS)
    (space.project / "skillopt.toml").write_text(config + more, encoding="utf-8")


def optimise(trial: Trial) -> Outcome:
    space = Workspace(trial.folder, trial.task)
    space.create(trial.chats)

    def skillopt(*args: str) -> Json:
        return space.run(trial.options.skillopt, "--json", "-w", space.project, *args)

    with serve(trial.meter) as url:
        configure(space, url, trial.meter.model.name)
        imported = skillopt("import", "--from", str(space.home / ".claude"))
        if imported["imported"] < len(trial.chats):
            raise OSError(f"skillopt did not import every chat: {imported}")
        report = skillopt("round", trial.task.name, "--seed", str(trial.seed))
        if staged := report["outcome"] == "staged":
            skillopt("accept", trial.task.name)
    note = f"{report['outcome']} ({report['reason']}): {report['summary']}"
    return Outcome(space.instructions(), note, staged)
