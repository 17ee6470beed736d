"""GEPA 0.1.4 with its defaults, its README's budget, and its FAQ's even split for little data.

GEPA needs a metric, and no arm gets a scorer. So the model judges, as its FAQ advises. That judge
reads all of the complaints for every request, and reflection also reads the chat behind each one.
"""

import importlib
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from .agent import AT_ONCE, first_steps
from .chats import Chat
from .meter import Refused
from .scenarios import Json
from .trial import Outcome, Trial

METRIC_CALLS = 150
JUDGE = """\
Grade an assistant's response: does it do the job, in the way that this user wants?
The user said this about earlier responses. Ignore what held for one request only, or is not about the work.
{complaints}
Reply with JSON only: {{"reason": "one short sentence", "score": 1 (not at all) to 5 (fully)}}"""
GRADE = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "score": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
    },
    "required": ["reason", "score"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "grade", "schema": GRADE}}


@dataclass
class Adapter:
    """GEPA's `GEPAAdapter`. Its default one cannot offer tools."""

    trial: Trial
    propose_new_texts = None
    reflections: int = 0

    def ask(self, request: Json) -> str:
        reply = self.trial.meter.complete(request)
        return str(reply["choices"][0]["message"].get("content") or "")

    def reflect(self, prompt: str) -> str:
        self.reflections += 1
        seed = 1000 * self.trial.seed + self.reflections
        return self.ask(
            {"messages": [{"role": "user", "content": prompt}], "seed": seed}
        )

    def judge(self, chat: Chat, response: str) -> tuple[float, Json]:
        asked = chat.turns[0].request
        system = JUDGE.format(complaints=self.trial.complaints)
        messages = [
            {"role": "system", "content": system},
            {"role": "user", "content": f"Request: {asked}\nResponse: {response}"},
        ]
        request = {"messages": messages, "temperature": 0}
        try:
            feedback = self.ask({**request, "response_format": FORMAT})
        except Refused:
            feedback = self.ask(request)
        grade = re.search(r"score\W+([1-5])", feedback)
        if chat.complaint:
            feedback += f"\nThe user complained about an earlier response:\n{chat}"
        record = {"Inputs": asked, "Generated Outputs": response, "Feedback": feedback}
        return (int(grade[1]) - 1) / 4 if grade else 0.0, record

    def evaluate(
        self, batch: list[Chat], candidate: Json, capture_traces: bool = False
    ) -> Any:
        meter, task, skill = self.trial.meter, self.trial.task, candidate["skill"]
        requests = [chat.turns[0].request for chat in batch]
        outputs = [str(step) for step in first_steps(meter, task, skill, requests)]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            scores, records = zip(*pool.map(self.judge, batch, outputs), strict=True)
        return importlib.import_module("gepa").EvaluationBatch(
            outputs, list(scores), list(records) if capture_traces else None
        )

    def make_reflective_dataset(
        self, candidate: Json, eval_batch: Any, components_to_update: list[str]
    ) -> Json:
        return {"skill": eval_batch.trajectories}


def optimise(trial: Trial) -> Outcome:
    adapter = Adapter(trial)
    # Both parts get complaints, and the one for reflection gets the first.
    chats = sorted(trial.chats, key=lambda chat: not chat.complaint)
    trial.folder.mkdir(parents=True, exist_ok=True)
    log = (trial.folder / "log.txt").open("w", encoding="utf-8")
    with log, redirect_stdout(log):
        result = importlib.import_module("gepa").optimize(
            seed_candidate={"skill": trial.task.skill},
            trainset=chats[::2],
            valset=chats[1::2],
            adapter=adapter,
            reflection_lm=adapter.reflect,
            max_metric_calls=trial.options.gepa_calls,
            seed=trial.seed,
        )
    scores = ", ".join(f"{score:.2f}" for score in result.val_aggregate_scores)
    note = f"{adapter.reflections} rewrites; validation scores {scores}"
    return Outcome(result.best_candidate["skill"], note)
