//! Every page in one file.

use skillopt_core::inspect::{Chats, Dossier, Surveyor};
use skillopt_core::{Error, Result, Skill, SkillStatus, Workspace};

use crate::Sources;
use crate::engine::{Engine, Frame};
use crate::links::{Links, Options, Place};
use crate::pages::{self, Sheet, View};

/// The dashboard's pages as one HTML document, which loads nothing and has no form. Without
/// `chat`, it holds no text of a case, an answer, a judge's reason, a diagnosis or a bot's plan.
pub fn report(sources: &Sources, chat: bool) -> Result<String> {
    let (present, engine) = (sources.present()?, Engine::new(false, chat));
    let view = View { sources, engine: &engine, links: &Links::Report, chat };
    let (mut sheets, options) = (Vec::new(), Options::default());
    if present.skills {
        let optimizer = (sources.workspace)()?;
        let (workspace, survey) = (optimizer.workspace(), Surveyor::default().survey(&optimizer)?);
        sheets.push(view.overview(workspace, &survey)?);
        for (status, glance) in survey.status.skills.iter().zip(&survey.glances) {
            let own = skill(&view, workspace, &glance.skill, status);
            sheets.extend(own.or_else(|error| stand_in(&engine, &status.name, &error))?);
        }
    }
    if present.bots {
        let bots = sources.bots()?;
        sheets.push(view.bots(&bots)?);
        for bot in &bots {
            sheets.push(view.bot(bot, &options)?);
        }
    }
    if present.specs {
        let project = sources.project()?;
        let runs = project.runs();
        sheets.push(view.specs(&project, &runs, &options)?);
        for run in &runs.runs {
            sheets.push(view.spec_run(run, &options)?);
        }
    }
    engine.document(&Frame { title: "Report".into(), ..view.frame(present, None) }, sheets)
}

fn skill(
    view: &View<'_>,
    workspace: &Workspace,
    skill: &Skill,
    status: &SkillStatus,
) -> Result<Vec<Sheet>> {
    let (dossier, options) = (Dossier::open(workspace, skill)?, Options::default());
    let (chats, rounds) = (Chats::read(workspace, skill)?, dossier.rounds().collect::<Vec<_>>());
    let mut sheets = vec![view.skill(&dossier, &chats, status, &options)?];
    let chats = view.private(&chats);
    sheets.extend(chats.map(|chats| view.cases(skill.name(), chats, &options)).transpose()?);
    for at in 0..rounds.len() {
        sheets.push(view.round(&dossier, &rounds, at, chats, &options)?);
    }
    Ok(sheets)
}

/// The page of a broken skill. It leaves out the path, which is no business of other readers.
fn stand_in(engine: &Engine, name: &str, error: &Error) -> Result<Vec<Sheet>> {
    let sheet = pages::trouble(engine, name, &Error::invalid(error.cause()), None)?;
    Ok(vec![Sheet { id: Place::Skill(name.into()).id(), ..sheet }])
}
