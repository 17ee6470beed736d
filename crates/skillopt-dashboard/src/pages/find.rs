//! Reads what one page of the live dashboard needs, and no more.

use skillopt_core::view::{Chats, RunningRound, SkillView, StatusReader};
use skillopt_core::{Error, ErrorKind, Result, Skill, Workspace};

use super::{PageBody, View};
use crate::links::{Options, Place};

impl View<'_> {
    /// The page at `place`, read afresh.
    pub fn page(
        &self,
        place: &Place,
        options: &Options,
        surveyor: &StatusReader,
    ) -> Result<PageBody> {
        let sources = self.sources;
        match place {
            Place::Overview => {
                let optimizer = (sources.workspace)()?;
                self.overview(&optimizer, &surveyor.survey(&optimizer)?)
            }
            Place::Skill(name) => {
                let optimizer = (sources.workspace)()?;
                let (workspace, skill) =
                    (optimizer.workspace(), &optimizer.workspace().skill(name)?);
                let (read, status) =
                    both(|| read(workspace, skill), || surveyor.status_of(&optimizer, skill));
                read.and_then(|(dossier, chats)| self.skill(&dossier, &chats, &status?, options))
            }
            Place::Cases(name) => {
                let optimizer = (sources.workspace)()?;
                let skill = optimizer.workspace().skill(name)?;
                self.cases(skill.name(), &Chats::read(optimizer.workspace(), &skill)?, options)
            }
            Place::Round(name, number) => {
                self.find_round((sources.workspace)()?.workspace(), name, *number, options)
            }
            Place::Bots => self.bots(&sources.bots(|_| true)?),
            Place::Bot(name) => {
                let bot = sources.bots(|own| own == name)?.pop();
                self.bot(
                    &bot.ok_or_else(|| missing(format!("there is no bot named `{name}`")))?,
                    options,
                )
            }
            Place::Specs => self.specs(sources.project()?.as_ref(), options),
            Place::SpecRun(id) => {
                let project =
                    sources.project()?.ok_or_else(|| missing(format!("there is no run `{id}`")))?;
                self.spec_run(&project.run(id)?)
            }
        }
    }

    fn find_round(
        &self,
        workspace: &Workspace,
        name: &str,
        number: u32,
        options: &Options,
    ) -> Result<PageBody> {
        let skill = workspace.skill(name)?;
        // Asked before the journal is read, so that a round that ends in between is in one of them.
        let running = RunningRound::on(&skill).filter(|running| running.round == number);
        if let Some(running) = running.as_ref().filter(|running| running.alive) {
            return self.running(skill.name(), running);
        }
        let (dossier, chats) = read(workspace, &skill)?;
        let rounds: Vec<_> = dossier.rounds().collect();
        match (rounds.iter().rposition(|round| round.number == number), running) {
            (Some(at), _) => self.round(&dossier, &rounds, at, Some(&chats), options),
            (None, Some(stopped)) => self.running(skill.name(), &stopped),
            (None, None) => Err(missing(format!("`{name}` has no round {number}"))),
        }
    }
}

fn read<'a>(workspace: &'a Workspace, skill: &Skill) -> Result<(SkillView<'a>, Chats<'a>)> {
    let (chats, dossier) =
        both(|| Chats::read(workspace, skill), || SkillView::open(workspace, skill));
    Ok((dossier?, chats?))
}

/// Does two things side by side. A busy skill's files are megabytes each.
fn both<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let beside = scope.spawn(beside);
        (here(), beside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn missing(cause: String) -> Error {
    Error::new(ErrorKind::NotFound, cause)
}
