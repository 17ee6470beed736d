//! A metric that the user's own command scores.

use std::time::Duration;

use serde_json::json;
use skillopt_store::process::Run;
use skillopt_store::text::{one_line, shorten};

use crate::config::metric::Method;
use crate::{Failure, Score, Scorer, Scoring, Skill, Workspace};

pub struct CommandScorer<'a> {
    pub workspace: &'a Workspace,
    pub skill: &'a Skill,
}

#[async_trait::async_trait]
impl Scorer for CommandScorer<'_> {
    async fn score(&self, scoring: &Scoring<'_>) -> Result<Score, Failure> {
        let Self { workspace, skill } = self;
        let Method::Command(argv) = scoring.metric.method() else {
            return Err(Failure::fatal("this metric names no command"));
        };
        let stdin =
            json!({"skill": skill.name(), "case": scoring.case, "output": scoring.answer.text});
        let stdin = stdin.to_string() + "\n";
        let timeout = Duration::from_secs(workspace.config.replay.timeout_secs as u64);
        let run = Run { argv, dir: workspace.root(), env: &[], stdin: stdin.as_bytes(), timeout };
        let output = run.output().await.map_err(|e| Failure::of_command(argv, &e))?;
        read(&output).ok_or_else(|| {
            let printed = one_line(&shorten(&output, 60));
            Failure::new(format!(
                "`{}` printed `{printed}` rather than a score from 0 to 1",
                argv[0]
            ))
        })
    }
}

fn read(output: &str) -> Option<Score> {
    let number = output.trim().parse().ok().map(|score| Score::new(score, ""));
    number.or_else(|| serde_json::from_str(output).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_is_a_number_or_an_object() {
        assert_eq!(read(".5\r\n"), Some(Score::new(0.5, "")));
        assert_eq!(read(r#"{"score": 1, "reason": "ok", "more": 2}"#), Some(Score::new(1.0, "ok")));
        assert_eq!(read("passed"), None);
        assert_eq!(read(""), None);
    }
}
