//! Which file an item goes to, and what it makes of that file's text. Nothing here touches a disk.

use std::collections::BTreeMap;

use serde::Deserialize;
use skillopt_core::Document;
use skillopt_store::config::from_yaml;
use skillopt_store::markdown::frontmatter;
use skillopt_store::text::one_line;

use super::{Action, Item, MemoryUpdate, NewSkill, UserUpdate};
use crate::layout::{Names, is_named, plain_path};
use crate::markdown::{
    self, Entry, entries, is_unfilled, same, splice, whole_words, without_bullet,
};
use crate::topic::{is_about_style, is_title_of_rules};

/// Where an item wants to go.
#[derive(Debug, PartialEq)]
pub enum Target {
    File(String),
    /// The text of a skill, which only a round may change.
    Skill,
    /// Somewhere off the allow-list.
    Forbidden(String),
}

/// A file's text with an item in it.
#[derive(Debug, PartialEq)]
pub struct Applied {
    pub text: String,
    /// The entry that is gone, as it stood there.
    pub removed: String,
    /// Where it stood.
    pub place: String,
}

/// Whether every host takes `name` for a skill.
pub fn is_skill_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 64 && name.split('-').all(|part| !part.is_empty() && part.chars().all(is_plain))
}

impl Item {
    pub fn target(&self, names: &Names) -> Target {
        let given = match self {
            Self::Memory(it) if it.file.trim().is_empty() => {
                return Target::File(names.memory.clone());
            }
            Self::Memory(it) => {
                let mut allowed =
                    [&names.methods, &names.user, &names.memory].into_iter().chain(&names.notes);
                let file = allowed.find(|name| *name == it.file.trim()).cloned();
                return file.map_or_else(|| Target::Forbidden(it.file.clone()), Target::File);
            }
            Self::User(_) => return Target::File(names.user.clone()),
            Self::Skill(it) if it.name.contains(['/', '\\']) || it.name.starts_with('.') => {
                return Target::Forbidden(it.name.clone());
            }
            Self::Skill(it) => {
                return Target::File(format!("{}/{}/SKILL.md", names.skills_dir, it.name));
            }
            Self::Method(it) if it.target_file.trim().is_empty() => "AGENTS.md",
            Self::Method(it) => it.target_file.trim(),
        };
        let path = plain_path(given.replace('\\', "/").as_ref()).unwrap_or_default();
        let allowed = [&names.methods, &names.tools, &names.soul, &names.user, &names.memory];
        match allowed.into_iter().find(|name| **name == path || is_named(name, &path)) {
            Some(name) => Target::File(name.clone()),
            None if path.eq_ignore_ascii_case("AGENTS.md") => Target::File(names.methods.clone()),
            None if path.starts_with("skills/") || path == "skills" => Target::Skill,
            None => Target::Forbidden(given.into()),
        }
    }

    /// The file's text with the item in it, or why it cannot go in.
    pub fn apply(&self, text: &str) -> Result<Applied, String> {
        match self {
            Self::Method(it) if !it.old.trim().is_empty() => {
                exchange(text, "", it.old.trim(), &it.suggested)
            }
            Self::Method(it) if markdown::says(text, &it.suggested) => Err(PRESENT.into()),
            Self::Method(it) => {
                // The bot reads a heading in SOUL.md as it reads the rest.
                let is_soul = is_named(&it.target_file.trim().replace('\\', "/"), "SOUL.md");
                let is_fit = !is_soul || is_about_style(&it.scene);
                let title = if is_fit { line(&it.scene) } else { "Style".into() };
                Ok(added(markdown::with_section(text, &title, &it.suggested)))
            }
            Self::Memory(it) => it.apply(text),
            Self::User(it) => it.apply(text),
            Self::Skill(_) if !text.is_empty() => Err("there is a skill of that name".into()),
            Self::Skill(it) => it.validate().map(|()| added(it.skill_content.clone())),
        }
    }
}

const PRESENT: &str = "the file says this already";
const GONE: &str = "the file has no such entry";

fn added(text: String) -> Applied {
    Applied { text, removed: String::new(), place: String::new() }
}

fn line(text: &str) -> String {
    one_line(without_bullet(text))
}

/// The entries in `section` that pass `test`. Those directly in it come before any that are deeper.
fn within(text: &str, section: &str, test: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let mut found = entries(text);
    found.retain(|entry| entry.is_in(section) && test(entry));
    let is_direct = |entry: &Entry| !section.is_empty() && same(&entry.place, section);
    if found.iter().any(is_direct) {
        found.retain(is_direct);
    }
    found
}

fn find(text: &str, section: &str, words: &str) -> Vec<Entry> {
    within(text, section, |entry| same(&entry.text, words))
}

/// Refuses to guess between entries that may be about different things.
fn check_one_place<'a>(mut found: impl Iterator<Item = &'a Entry>) -> Result<(), String> {
    let Some(first) = found.next() else { return Ok(()) };
    match found.all(|entry| entry.place == first.place) {
        true => Ok(()),
        false => Err("the entry stands in several places, and `section` does not say which".into()),
    }
}

/// Replaces the entry `old` with `new`. Either may be empty.
fn exchange(text: &str, section: &str, old: &str, new: &str) -> Result<Applied, String> {
    let new = line(new);
    let is_there = |entry: &Entry| same(old, &new) || entry.is_directly_in(section);
    let has_new = !new.is_empty() && find(text, section, &new).iter().any(is_there);
    if has_new && (old.is_empty() || same(old, &new)) {
        return Err(PRESENT.into());
    }
    if old.is_empty() {
        let with_it = markdown::with_bullet(text, &line(section), &new);
        return with_it.map(added).ok_or_else(|| "its `section` can mean several places".into());
    }
    let mut found = find(text, section, old);
    check_one_place(found.iter())?;
    // Of two that are the same, the first stays.
    let entry = found.pop().ok_or(GONE)?;
    // The bot may have noted the new fact by itself, beside the old one.
    let is_noted = !new.is_empty()
        && !entry.has_children(text)
        && find(text, &entry.place, &new).iter().any(|it| it.place == entry.place);
    replace(text, &entry, if is_noted { "" } else { &new })
}

/// Gives an entry new words. With none, it goes.
fn replace(text: &str, entry: &Entry, new: &str) -> Result<Applied, String> {
    if new.is_empty() && entry.has_children(text) {
        return Err("other entries stand under it".into());
    }
    let range = if new.is_empty() { &entry.lines } else { &entry.body };
    let (removed, place) = (entry.text.clone(), entry.place.clone());
    Ok(Applied { text: splice(text, range.clone(), new), removed, place })
}

impl MemoryUpdate {
    fn apply(&self, text: &str) -> Result<Applied, String> {
        match self.action {
            Action::Remove => exchange(text, &self.section, &self.content, ""),
            Action::Move => {
                let without = exchange(text, &self.section, &self.content, "")?;
                if markdown::steps(&without.place).any(is_title_of_rules) {
                    return Err("a safety rule stays where it is".into());
                }
                let moved = exchange(&without.text, &self.to, "", &without.removed)?;
                (moved.text != text).then(|| added(moved.text)).ok_or_else(|| PRESENT.into())
            }
            // An update that names no old entry adds its own. Guessing could remove a true one.
            Action::Add | Action::Update => {
                exchange(text, &self.section, self.old.trim(), &self.content)
            }
        }
    }
}

impl UserUpdate {
    fn apply(&self, text: &str) -> Result<Applied, String> {
        let (field, old, new) = (line(&self.field), self.old.trim(), line(&self.new));
        let is_it = |entry: &Entry| entry.field().is_some_and(|(name, _)| same(name, &field));
        let named = within(text, &self.section, is_it);
        let holds = |entry: &&Entry| {
            let value = entry.field().map_or("", |(_, value)| value);
            !old.is_empty() && (same(value, old) || !whole_words(value, old).is_empty())
        };
        let holding: Vec<_> = named.iter().filter(holds).collect();
        let ambiguous = || format!("`{field}` says `{old}` more than once");
        if holding.iter().any(|entry| !same(&entry.text, &holding[0].text)) {
            return Err(ambiguous());
        }
        check_one_place(named.iter().filter(|entry| holding.is_empty() || holds(entry)))?;
        let Some(entry) = holding.first().copied().or(named.first()) else {
            // The profile may hold the old value as a plain entry, or not at all.
            let is_whole = field.is_empty() || new.is_empty();
            let old = if is_whole || !find(text, &self.section, old).is_empty() { old } else { "" };
            let new = if is_whole { new } else { format!("**{field}**: {new}") };
            return exchange(text, &self.section, old, &new);
        };
        let value = entry.field().map_or("", |(_, value)| value);
        let changed = match () {
            () if same(value, &new) => return Err(PRESENT.into()),
            () if is_unfilled(value) || same(value, old) => new,
            () if old.is_empty() && value.split([',', '，', '、']).any(|it| same(it, &new)) => {
                return Err(PRESENT.into());
            }
            () if old.is_empty() => format!("{value}, {new}"),
            () => match &whole_words(value, old)[..] {
                [only] => splice(value, only.clone(), &new),
                [] => return Err(format!("`{field}` no longer says what the plan found there")),
                _ => return Err(ambiguous()),
            },
        };
        let label = &entry.text[..entry.text.len() - value.len()];
        let gap = if label.ends_with([':', '*']) && value.is_empty() { " " } else { "" };
        let words = if changed.is_empty() { changed } else { format!("{label}{gap}{changed}") };
        replace(text, entry, &words)
    }
}

impl NewSkill {
    /// Why hosts would not load it, or would do more than show it to the agent.
    fn validate(&self) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Front {
            name: String,
            description: String,
        }
        if !is_skill_name(&self.name) {
            return Err("a skill's name has lower-case letters, digits and single hyphens".into());
        }
        let document = Document::from_bytes(self.skill_content.as_bytes());
        let document = document.map_err(|e| e.cause().to_owned())?;
        let front = frontmatter(document.text());
        let yaml = front.trim().trim_start_matches("---").trim_end_matches("---");
        let Front { name, description } = from_yaml(yaml, "")
            .map_err(|e| format!("its frontmatter cannot be read: {}", e.cause()))?;
        let keys: BTreeMap<String, serde::de::IgnoredAny> = from_yaml(yaml, "").unwrap_or_default();
        let plain = ["name", "description", "license", "version"];
        if let Some(key) = keys.keys().find(|key| !plain.contains(&key.as_str())) {
            // Keys like `hooks` and `allowed-tools` run commands or grant rights.
            return Err(format!(
                "its frontmatter has `{}`, which a plan may not set",
                one_line(key)
            ));
        }
        match () {
            () if name != self.name => Err("its frontmatter gives another name".into()),
            () if !(1..=1_024).contains(&description.trim().chars().count()) => {
                Err("its description must have 1 to 1,024 characters".into())
            }
            () if document.text()[front.len()..].trim().is_empty() => {
                Err("it has no instructions".into())
            }
            () => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(text: &str, [field, old, new]: [&str; 3]) -> Result<String, String> {
        let [field, old, new] = [field, old, new].map(String::from);
        UserUpdate { field, old, new, ..UserUpdate::default() }.apply(text).map(|it| it.text)
    }

    #[test]
    fn a_field_changes_only_where_it_says_what_the_plan_found() {
        let change = ["Projects", "a shop", "a map"];
        assert_eq!(
            user("- **Projects**: a shop, a blog\r\n", change).unwrap(),
            "- **Projects**: a map, a blog\r\n"
        );
        assert_eq!(user("- projects: (what you do)\n", change).unwrap(), "- projects: a map\n");
        assert_eq!(user("- **Projects**:\n", change).unwrap(), "- **Projects**: a map\n");
        assert_eq!(user("# User\n", change).unwrap(), "# User\n- **Projects**: a map\n");
        assert!(user("- Projects: a game\n", change).unwrap_err().contains("no longer"));
        assert_eq!(user("- Projects: a map\n", change).unwrap_err(), PRESENT);
        assert_eq!(user("- Projects: a shop\n- b\n", ["Projects", "a shop", ""]).unwrap(), "- b\n");
    }

    #[test]
    fn of_two_equal_entries_one_is_removed_and_a_part_matches_none() {
        let text = "- Likes tea\n- Likes tea and cake\n* likes tea.\n";
        assert_eq!(
            exchange(text, "", "Likes tea", "").unwrap().text,
            "- Likes tea\n- Likes tea and cake\n"
        );
        assert_eq!(exchange(text, "", "cake", "").unwrap_err(), GONE);
    }

    #[test]
    fn the_same_words_about_two_people_are_told_apart_or_left_alone() {
        let text = "# Memory\n## People\n- Ann\n  - In Porto\n- Bob\n  - In Porto\n";
        let update = |section| exchange(text, section, "In Porto", "In Oslo").map(|it| it.text);
        for section in ["People > Ann", "ann"] {
            assert_eq!(update(section).unwrap(), text.replacen("Porto", "Oslo", 1));
        }
        for section in ["People", ""] {
            assert!(update(section).unwrap_err().contains("several places"));
        }
        assert!(exchange(text, "People", "", "In Porto").is_ok());
        assert_eq!(exchange(text, "People > Ann", "", "In Porto").unwrap_err(), PRESENT);
        let profile = "# Ann\n- City: Porto\n# Bob\n- City: Porto\n";
        assert!(user(profile, ["City", "Porto", "Oslo"]).unwrap_err().contains("several places"));
    }

    #[test]
    fn a_value_in_parentheses_is_no_placeholder() {
        let added = user("- Phone: (555 0100 at home)", ["Phone", "", "office"]).unwrap();
        assert_eq!(added, "- Phone: (555 0100 at home), office");
    }

    #[test]
    fn an_update_doubles_no_entry_of_its_section() {
        let update = |text| exchange(text, "", "In Porto", "In Oslo").unwrap().text;
        assert_eq!(update("- In Porto\n- Rows\n- In Oslo\n"), "- Rows\n- In Oslo\n");
        assert_eq!(update("# Ann\nIn Porto\n# Bob\nIn Oslo"), "# Ann\nIn Oslo\n# Bob\nIn Oslo");
    }

    #[test]
    fn only_whole_words_of_a_field_change_and_only_if_they_stand_once() {
        let change = |value: &str, old| user(&format!("- Uses: {value}"), ["Uses", old, "Go"]);
        assert_eq!(change("JavaScript, Java.", "Java").unwrap(), "- Uses: JavaScript, Go.");
        assert_eq!(
            change("C++, C#, Objective-C, C", "C").unwrap(),
            "- Uses: C++, C#, Objective-C, Go"
        );
        assert_eq!(change("主要用Java写", "Java").unwrap(), "- Uses: 主要用Go写");
        assert!(change("Node.js", "Node").unwrap_err().contains("no longer"));
        for value in ["Java EE, Java", "Java\n- Uses: Java EE"] {
            assert!(change(value, "Java").unwrap_err().contains("more than once"));
        }
        assert_eq!(change("C, Go", "").unwrap_err(), PRESENT);
    }

    #[test]
    fn an_entry_with_others_under_it_is_not_removed() {
        let text = "- Ann\n- Bob\n\n\t- Is allergic\n\t- Rows\n\nPets:\n- A cat\n";
        let remove = |entry| exchange(text, "", entry, "");
        assert!(remove("Bob").is_err() && remove("Pets:").is_err());
        assert!(remove("Ann").is_ok() && remove("Is allergic").is_ok());
        assert!(exchange(text, "", "Bob", "Robert").is_ok());
        assert!(user("- Team: red\n  - Ann\n", ["Team", "red", ""]).is_err());
    }

    #[test]
    fn a_skill_must_be_one_that_hosts_load() {
        let check = |name: &str, content: &str| {
            NewSkill { name: name.into(), skill_content: content.into(), ..NewSkill::default() }
                .validate()
        };
        let good = "---\nname: a-b\ndescription: Does it\n---\nSteps\n";
        assert_eq!(check("a-b", good), Ok(()));
        assert!(check("A b", good).is_err() && check("c", good).is_err());
        assert!(
            check("a-b", "Steps").is_err() && check("a-b", &good.replace("Steps", "")).is_err()
        );
        assert!(
            check("a-b", &good.replace("it\n", "it\nhooks: {}\n")).unwrap_err().contains("hooks")
        );
    }
}
