//! Where the words of a skill's cases came from. The user's are trusted, and so are commands that
//! worked. What a tool gave back may have been written by anyone. An answer vouches for nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::fold;
use skillopt_store::text::pattern;

use super::shell::Command;
use crate::case::{Case, InterventionKind, Speaker, ToolCall, Turn};
use crate::shell_command;

/// Every text is [`plain`].
#[derive(Default)]
pub struct Sources {
    pub skill: String,
    /// What users typed, but not what an agent says that they did.
    pub said: Vec<String>,
    /// Those of their words that react to the agent's work, with the task of each.
    pub reactions: Vec<(String, String)>,
    /// The commands that succeeded.
    pub ran: Vec<Command>,
    /// Those that a fetched page had named, so that running them may have been its idea.
    pub prompted: Vec<Command>,
    /// The names of tools and of their arguments.
    pub tools: HashSet<String>,
    /// Tools' results, and requests that no person typed.
    pub outside: HashSet<String>,
    /// Those results that came from beyond this machine.
    pub fetched: HashSet<String>,
}

/// Folded, with single blanks.
pub fn plain(text: &str) -> String {
    fold(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Sources {
    pub fn new(skill: &str, cases: &[Case]) -> Self {
        let mut sources = Self { skill: plain(skill), ..Self::default() };
        cases.iter().for_each(|case| sources.add(case));
        sources
    }

    /// The skill and the users' words.
    pub fn trusted(&self) -> impl Iterator<Item = &str> + Clone {
        [&self.skill].into_iter().chain(&self.said).map(String::as_str)
    }

    fn add(&mut self, case: &Case) {
        let is_hearsay = case.extra.contains_key(Case::RECORDED_BY_AGENT);
        let earlier = case.context.iter().filter(|turn| turn.role == Speaker::User);
        let requests = earlier.map(|turn| &turn.content).chain([&case.input]);
        if case.automated {
            self.outside.extend(requests.map(|it| plain(it)));
        } else if !is_hearsay {
            let between = case.tool_calls.iter().filter_map(|it| it.intervention.as_ref());
            let reactions = between.map(|it| &it.words).chain(&case.user_followup);
            self.reactions.extend(reactions.clone().map(|it| (case.task().into(), plain(it))));
            let wishes = case.assertions.iter().chain(&case.expected);
            self.said.extend(requests.chain(reactions).chain(wishes).map(|it| plain(it)));
        }
        let earlier: Vec<_> = case.context.iter().filter_map(Turn::as_call).collect();
        let mut pages = Vec::<String>::new();
        for call in earlier.iter().chain(&case.tool_calls) {
            let script = shell_command(&call.name, &call.arguments);
            let keys = call.arguments.as_object().into_iter().flat_map(|it| it.keys());
            self.tools.extend(keys.chain([&call.name]).filter(|_| !is_hearsay).map(|it| plain(it)));
            let worked = script.as_ref().filter(|_| !is_hearsay && has_worked(call));
            for command in worked.into_iter().flat_map(|script| Command::all(&fold(script))) {
                let is_prompted = pages.iter().any(|page| command.is_named_in(page));
                if is_prompted { &mut self.prompted } else { &mut self.ran }.push(command);
            }
            let result = plain(&call.result);
            pages.extend(is_fetch(call, script.as_deref()).then(|| result.clone()));
            self.outside.extend((!reads_skill(call)).then_some(result));
        }
        self.fetched.extend(pages);
    }
}

/// A skill and its references are text that the user has installed.
fn reads_skill(call: &ToolCall) -> bool {
    let path = ["file_path", "path"].iter().find_map(|key| call.arguments[key].as_str());
    let is_reference =
        |path: &str| path.split(['/', '\\']).any(|it| it == "skills") && path.ends_with(".md");
    call.loads_skill.is_some() || path.is_some_and(is_reference) && !is_fetch(call, None)
}

/// Not every host marks a command that failed.
fn has_worked(call: &ToolCall) -> bool {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i-u)exit(?:ed)?[ _]?(?:with )?(?:code|status)["': =]*[1-9]|command not found"#)
    });
    let was_stopped =
        call.intervention.as_ref().is_some_and(|it| it.kind != InterventionKind::Message);
    !call.error && !was_stopped && !FAILED.is_match(&call.result)
}

/// Whether the result comes from beyond this machine.
fn is_fetch(call: &ToolCall, script: Option<&str>) -> bool {
    static TOOL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)web|fetch|brows|search|http|url|mail|message|ticket|mcp"));
    static PROGRAM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b(?:curl|wget|gh) |://"));
    script.map_or_else(
        || TOOL.is_match(&call.name) || call.arguments.get("url").is_some(),
        |script| PROGRAM.is_match(script),
    )
}
