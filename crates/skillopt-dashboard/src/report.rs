//! Every page in one file.

use skillopt_core::inspect::{Dossier, Surveyor};
use skillopt_core::{Error, Result, Skill, SkillStatus};

use crate::Sources;
use crate::engine::{Engine, Frame};
use crate::links::{Links, Options, Place};
use crate::pages::{self, Sheet, View};

/// The dashboard's pages as one HTML document, which loads nothing and has no form. Without
/// `chat`, it holds no text of a case, an answer, a judge's reason or a diagnosis.
pub fn report(sources: &Sources, chat: bool) -> Result<String> {
    let (optimizer, engine) = ((sources.open)()?, Engine::new(false, chat));
    let view = View { optimizer: &optimizer, engine: &engine, links: &Links::Report, chat };
    let survey = Surveyor::default().survey(&optimizer)?;
    let mut sheets = vec![view.overview(&survey)?];
    for (status, glance) in survey.status.skills.iter().zip(&survey.glances) {
        match skill(&view, &glance.skill, status) {
            Ok(own) => sheets.extend(own),
            Err(error) => {
                // Without the path, which is no business of whoever is sent this.
                let sheet =
                    pages::trouble(&engine, &status.name, &Error::invalid(error.cause()), None)?;
                sheets.push(Sheet { id: Place::Skill(status.name.clone()).id(), ..sheet });
            }
        }
    }
    engine.document(&Frame { title: "Report".into(), ..view.frame(None) }, sheets)
}

fn skill(view: &View<'_>, skill: &Skill, status: &SkillStatus) -> Result<Vec<Sheet>> {
    let (dossier, options) =
        (Dossier::open(view.optimizer.workspace(), skill)?, Options::default());
    let (chats, rounds) = (dossier.chats()?, dossier.rounds().collect::<Vec<_>>());
    let mut sheets = vec![view.skill(&dossier, &chats, status, &options)?];
    let chats = view.chat.then_some(&chats);
    sheets.extend(chats.map(|chats| view.cases(skill.name(), chats, &options)).transpose()?);
    for at in 0..rounds.len() {
        sheets.push(view.round(&dossier, &rounds, at, chats, &options)?);
    }
    Ok(sheets)
}
