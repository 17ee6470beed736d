//! What a server says that a call used, and what that gives away about a prompt that it cut.

use serde_json::Value;

use crate::client::{ModelError, ModelErrorKind, Request, Usage};
use skillopt_store::text::is_han;

/// A count up to this is a placeholder: half of the smallest usual context is more.
const PLACEHOLDER_TOKENS: u64 = 1000;

/// The tokens used, or `None` if the server does not count them.
pub(super) fn read(answer: &Value) -> Option<Usage> {
    let usage = &answer["usage"];
    let prompt = count(&usage["prompt_tokens"]).or(count(&usage["input_tokens"]));
    let prompt = prompt.filter(|&tokens| tokens > 0)?;
    let written = count(&usage["completion_tokens"]).or(count(&usage["output_tokens"]));
    // Some servers count thinking only in the total.
    let rest = count(&usage["total_tokens"]).and_then(|total| total.checked_sub(prompt));
    let [cache_read, cache_written] = cached(answer);
    // Some servers leave the cached tokens out of the prompt's count.
    let apart = Some(cache_read + cache_written).filter(|&cached| cached > prompt).unwrap_or(0);
    let output = written.max(rest.map(|rest| rest.saturating_sub(apart)))?;
    Some(Usage { cache_read, cache_written, ..Usage::new(prompt + apart, output) })
}

/// A count, however it is written. The cap keeps later sums from overflowing.
fn count(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (0.0..=f64::from(u32::MAX)).contains(&number).then_some(number as u64)
}

/// Fails if the server read far fewer tokens than the prompt can have. Ollama cuts a prompt that
/// does not fit to half of its context, and answers as if nothing had happened.
pub(super) fn check_whole_prompt_was_read(
    answer: &Value,
    request: &Request,
    model: &str,
) -> Result<(), ModelError> {
    let Some(Usage { input, .. }) = read(answer).filter(|usage| usage.input > PLACEHOLDER_TOKENS)
    else {
        return Ok(());
    };
    let least: u64 = request.messages.iter().map(|message| fewest_tokens(&message.content)).sum();
    // Contexts are powers of two, so a count next to one is suspect at once. Any other count may
    // come from a server that only guesses, and gets a wide margin.
    let suspect = (input - 8).next_power_of_two().abs_diff(input) <= 8;
    let percent = if suspect { 100 } else { 45 };
    if (input + cached(answer).iter().sum::<u64>()) * 100 >= least * percent {
        return Ok(());
    }
    let message =
        format!("the server cut the prompt: {model} read {input} of its {least} or more tokens");
    Err(ModelError::new(ModelErrorKind::TooLong, message).with_hint(
        "enlarge the server's context (Ollama: OLLAMA_CONTEXT_LENGTH), or lower `context_tokens` \
         in skillopt.toml to match it",
    ))
}

/// The tokens that were read from the cache, and those that were written to it.
fn cached(answer: &Value) -> [u64; 2] {
    let (usage, details) = (&answer["usage"], &answer["usage"]["prompt_tokens_details"]);
    let read = [
        &details["cached_tokens"],
        &usage["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cache_read_input_tokens"],
        &answer["timings"]["cache_n"],
    ];
    let written = [
        &details["cache_write_tokens"],
        &details["cache_creation_input_tokens"],
        &usage["cache_creation_input_tokens"],
    ];
    [&read[..], &written].map(|all| all.iter().filter_map(|it| count(it)).max().unwrap_or(0))
}

/// About the fewest tokens that any tokenizer needs: one for a word or number, and half of one for
/// a Chinese character or a run of marks. Space and repeats, which can shrink to little, are free.
fn fewest_tokens(text: &str) -> u64 {
    let (mut words, mut halves, mut last) = (0, 0, ' ');
    for c in text.chars() {
        if is_han(c) {
            halves += u64::from(c != last);
        } else if c.is_alphanumeric() {
            words += u64::from(!last.is_alphanumeric() || is_han(last));
        } else if !c.is_whitespace() {
            halves += u64::from(last.is_alphanumeric() || last.is_whitespace());
        }
        last = c;
    }
    words + halves / 2
}
