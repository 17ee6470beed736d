//! Every page in one file.

use skillopt_core::view::{Chats, SkillView, StatusReader};
use skillopt_core::{Error, Result, Skill, SkillStatus, Workspace};

use crate::Sources;
use crate::engine::PageBody;
use crate::engine::{Engine, Frame};
use crate::links::{Links, Options, Place};
use crate::pages::{self, View};

/// A report.
pub struct Written {
    /// One HTML document, which loads nothing and has no form.
    pub html: String,
    /// Why each skill or section that is missing from it could not be read.
    pub problems: Vec<Error>,
}

/// The dashboard's pages in one document. Without `chat`, it holds no text of a case, and nothing
/// that a model wrote about one but the edits themselves.
pub fn report(sources: &Sources, chat: bool) -> Result<Written> {
    // A path may name its owner.
    let folders = if chat { sources.folders.clone() } else { Default::default() };
    let (present, engine) = (sources.present()?, Engine::new(false, chat, folders));
    let view = View { sources, engine: &engine, links: &Links::Report, chat };
    let (mut sheets, mut parts, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    if present.skills {
        let optimizer = (sources.workspace)()?;
        let (workspace, survey) =
            (optimizer.workspace(), StatusReader::default().survey(&optimizer)?);
        sheets.push(view.overview(&optimizer, &survey)?);
        for (status, glance) in survey.status.skills.iter().zip(&survey.glances) {
            let own = skill(&view, workspace, &glance.skill, status);
            parts.push((Place::Skill(status.name.clone()), status.name.clone(), own));
        }
    }
    parts.extend(present.bots.then(|| (Place::Bots, "Bots".into(), bots(&view))));
    parts.extend(present.specs.then(|| (Place::Specs, "Spec runs".into(), specs(&view))));
    for (place, title, part) in parts {
        match part {
            Ok(own) => sheets.extend(own),
            Err(error) => {
                sheets.push(stand_in(&view, &place, &title, &error)?);
                problems.push(error);
            }
        }
    }
    let frame = Frame { title: "Report".into(), ..view.frame(present, None) };
    Ok(Written { html: engine.document(&frame, sheets)?, problems })
}

fn skill(
    view: &View<'_>,
    workspace: &Workspace,
    skill: &Skill,
    status: &SkillStatus,
) -> Result<Vec<PageBody>> {
    let (dossier, options) = (SkillView::open(workspace, skill)?, Options::default());
    let (chats, rounds) = (Chats::read(workspace, skill)?, dossier.rounds().collect::<Vec<_>>());
    let mut sheets = vec![view.skill(&dossier, &chats, status, &options)?];
    let chats = view.private(&chats);
    sheets.extend(chats.map(|chats| view.cases(skill.name(), chats, &options)).transpose()?);
    for at in 0..rounds.len() {
        sheets.push(view.round(&dossier, &rounds, at, chats, &options)?);
    }
    Ok(sheets)
}

fn bots(view: &View<'_>) -> Result<Vec<PageBody>> {
    let bots = view.sources.bots(|_| true)?;
    let each = bots.iter().map(|bot| view.bot(bot, &Options::default()));
    std::iter::once(view.bots(&bots)).chain(each).collect()
}

fn specs(view: &View<'_>) -> Result<Vec<PageBody>> {
    let (project, options) = (view.sources.project()?, Options::default());
    let runs = project.iter().flat_map(|project| project.runs().runs);
    let each = runs.map(|run| view.spec_run(&run));
    std::iter::once(view.specs(project.as_ref(), &options)).chain(each).collect()
}

/// The page of what cannot be read. An error has a path, and may quote a line of its file.
fn stand_in(view: &View<'_>, place: &Place, title: &str, error: &Error) -> Result<PageBody> {
    let vague = Error::invalid("its files could not be read when this report was written");
    let page_body =
        pages::trouble(view.engine, title, view.private(error).unwrap_or(&vague), None)?;
    Ok(PageBody { id: place.id(), ..page_body })
}
