//! Makes a case safe to store or send: no secrets, and a bounded size.

use std::borrow::Cow;

use serde_json::Value;
use skillopt_store::redact::Redactor;
use skillopt_store::text::{common_limit, digest, shorten};

use super::Case;

/// Limit: A longer text in a case loses its middle, after secrets are removed.
const MAX_FIELD_CHARS: usize = 256_000;
/// Limit: A case's longest texts are cut until all of them fit this, so that it always fits a line.
const MAX_CASE_CHARS: usize = 2_000_000;

/// The most bytes of an id or a name.
const MAX_NAME_BYTES: usize = 500;

/// `id`, or its digest if it holds a secret or is too long. Two ids never become one.
pub fn safe_id(id: &str, redactor: &Redactor) -> String {
    let is_safe = id.len() <= MAX_NAME_BYTES && redactor.text(id) == id;
    if is_safe { id.to_owned() } else { digest([id]) }
}

impl Case {
    /// Removes secrets from every field, then cuts what is too long, so no half secret survives.
    pub fn prepare(&mut self, redactor: &Redactor) {
        for id in [&mut self.id].into_iter().chain(&mut self.task_id) {
            *id = safe_id(id, redactor);
        }
        let mut names: Vec<_> = self.skill.iter_mut().chain(&mut self.skill_version).collect();
        for call in &mut self.tool_calls {
            redactor.json(&mut call.arguments);
            names.extend([&mut call.name].into_iter().chain(&mut call.loads_skill));
        }
        for name in names {
            *name = shorten(&redactor.text(name), MAX_NAME_BYTES).into_owned();
        }
        let mut extras = vec![&mut self.extra];
        extras.extend(self.context.iter_mut().map(|turn| &mut turn.extra));
        extras.extend(self.tool_calls.iter_mut().map(|call| &mut call.extra));
        for extra in extras.into_iter().filter(|extra| !extra.is_empty()) {
            let mut object = Value::Object(std::mem::take(extra));
            redactor.json(&mut object);
            if let Value::Object(clean) = object {
                *extra = clean;
            }
        }
        for text in self.parts_mut().0 {
            if let Cow::Owned(clean) = redactor.text(text) {
                *text = clean;
            }
        }
        self.ensure_id();

        let mut texts = self.texts_mut();
        if texts.iter().map(|text| text.len()).sum::<usize>() > MAX_FIELD_CHARS {
            let lengths: Vec<_> = texts.iter().map(|text| text.chars().count()).collect();
            let limit = common_limit(&lengths, MAX_CASE_CHARS).min(MAX_FIELD_CHARS);
            for text in &mut texts {
                if let Cow::Owned(short) = shorten(text, limit) {
                    **text = short;
                }
            }
        }
    }

    /// Every text of the case, also those within JSON values.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let (mut texts, mut values) = self.parts_mut();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values_mut()),
                _ => {}
            }
        }
        texts
    }

    /// The case's plain texts, and its JSON values.
    fn parts_mut(&mut self) -> (Vec<&mut String>, Vec<&mut Value>) {
        let mut texts = vec![&mut self.input, &mut self.output];
        texts.extend(self.user_followup.iter_mut().chain(&mut self.expected));
        texts.extend(self.assertions.iter_mut().chain(&mut self.working_dir));
        let mut values: Vec<_> = self.extra.values_mut().collect();
        for turn in &mut self.context {
            texts.push(&mut turn.content);
            values.extend(turn.extra.values_mut());
        }
        for call in &mut self.tool_calls {
            texts.push(&mut call.result);
            texts.extend(call.intervention.as_mut().map(|it| &mut it.words));
            values.push(&mut call.arguments);
            values.extend(call.extra.values_mut());
        }
        (texts, values)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_field_keeps_a_secret() {
        let key = format!("ghp_{}", "a1B2".repeat(9));
        let mut case: Case = serde_json::from_value(json!({
            "id": key, "task_id": key, "skill": key, "skill_version": key,
            "input": key, "output": key, "user_followup": key, "expected": key, "assertions": [key],
            "context": [{"role": "user", "content": key, "note": key}],
            "tool_calls": [{"name": key, "arguments": {"a": [key]}, "result": key, "stderr": key,
                "intervention": {"kind": "refusal", "words": key}}], "working_dir": key,
            "mine": {"deep": key}, "password": "hunter2-hunter2",
        }))
        .unwrap();
        case.prepare(&Redactor::default());
        let stored = serde_json::to_string(&case).unwrap();
        assert!(!stored.contains(&key) && !stored.contains("hunter2"), "{stored}");
    }

    #[test]
    fn a_huge_result_is_cut_and_the_request_is_not() {
        let mut case = Case::new("short request", "");
        let call = crate::case::ToolCall::new("read", Value::Null, "lorem ipsum ".repeat(30_000));
        case.tool_calls = vec![call; 10];
        case.prepare(&Redactor::default());
        assert_eq!(case.input, "short request");
        let total: usize = case.texts_mut().iter().map(|text| text.chars().count()).sum();
        assert!((MAX_CASE_CHARS * 9 / 10..=MAX_CASE_CHARS).contains(&total), "{total}");
    }
}
