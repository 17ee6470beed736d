//! One user's conversation, as a host reports it.

use skillopt_store::text::digest;

use crate::running::off_runtime;
use crate::{Case, ErrorKind, Reaction, Result, Signal, Skill, Task, Workspace};

/// Turns one user's conversation into labelled cases. Keep one per conversation.
///
/// It holds only ids and the current task's context. A host that cannot keep it between messages
/// stores the id, and calls [`Workspace::react`].
#[derive(Debug, Clone)]
pub struct Chat {
    workspace: Workspace,
    /// The request that awaits a reaction, by its digest.
    request: String,
    /// Its case in each skill that it used.
    awaiting: Vec<(Skill, String)>,
    /// The task that the latest message goes on with.
    task: Option<Task>,
}

impl Workspace {
    /// Begins a conversation.
    pub fn chat(&self) -> Chat {
        Chat { workspace: self.clone(), request: String::new(), awaiting: Vec::new(), task: None }
    }
}

impl Chat {
    /// Reports a message of the user's: every one, whether or not a skill will answer it. It labels
    /// the turn before, if that was recorded, and gives the label.
    pub async fn user_said(&mut self, message: &str) -> Result<Option<Signal>> {
        self.task = None;
        let mut label = None;
        for (skill, id) in std::mem::take(&mut self.awaiting) {
            let (workspace, message) = (self.workspace.clone(), message.to_owned());
            let reaction = match off_runtime(move || workspace.react(&skill, &id, &message)).await {
                // The user has deleted the case meanwhile.
                Err(error) if error.kind() == ErrorKind::NotFound => Reaction::default(),
                reaction => reaction?,
            };
            label = label.or(reaction.user_signal);
            self.task = self.task.take().or(reaction.continues);
        }
        Ok(label)
    }

    /// Stores a turn that used the skill of this name, without its secrets. For a turn that used
    /// several, call it once for each. It gives the case's id, or `None` if the skill is excluded.
    pub async fn record(&mut self, skill: &str, mut case: Case) -> Result<Option<String>> {
        let request = digest([&case.input]);
        if std::mem::replace(&mut self.request, request) != self.request {
            self.awaiting.clear();
        }
        if case.id.is_empty() {
            // The same question may get the same answer tomorrow, and is then another case.
            let time = case.timestamp.unwrap_or_else(|| self.workspace.now());
            case.id = digest([&time.to_rfc3339(), &case.input, &case.output]);
        }
        if let Some(task) = &self.task {
            case.task_id.get_or_insert_with(|| task.task_id.clone());
            if case.context.is_empty() {
                case.context.clone_from(&task.context);
            }
        }
        let (workspace, name) = (self.workspace.clone(), skill.to_owned());
        let (skill, id) = off_runtime(move || {
            let skill = workspace.skill(&name)?;
            let id = workspace.record(&skill, vec![case])?.pop();
            Ok((skill, id))
        })
        .await?;
        self.awaiting.extend(id.clone().map(|id| (skill, id)));
        Ok(id)
    }
}
