//! Asks the embedded model, and measures it: `ask CACHE_DIR [OWNER/NAME | FILE.gguf]`.
//!
//! Each line of stdin is a request, and each line of stdout a reply with its tokens and seconds.
//! In `shape`, a field is `"text"`, a range such as `[1, 5]`, or a list of words. In the output,
//! `computed` counts the tokens that did not come from the cache.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skillopt_local::{LocalModel, Options, Progress, Source};
use skillopt_model::client::{FieldKind, Message, Model, Request, Shape, Tool};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    messages: Vec<Message>,
    #[serde(default)]
    tools: Vec<Offer>,
    shape: Option<Map<String, Value>>,
    max_tokens: Option<usize>,
    temperature: Option<f64>,
    seed: Option<u64>,
}

#[derive(Deserialize)]
struct Offer {
    name: String,
    description: String,
    parameters: Value,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    let hint = error.downcast_ref().and_then(skillopt_store::Error::hint);
    let _ = writeln!(io::stderr(), "error: {error}\n{}", hint.unwrap_or_default());
    ExitCode::FAILURE
}

async fn run() -> Result<()> {
    let model = load().await?;
    for line in io::stdin().lines() {
        let line = line?;
        if !line.trim().is_empty() {
            let output = match request(&line) {
                Ok(request) => ask(&model, &request).await,
                Err(error) => json!({"error": error.to_string()}),
            };
            writeln!(io::stdout(), "{output}")?;
        }
    }
    Ok(())
}

async fn load() -> Result<LocalModel> {
    let mut arguments = std::env::args().skip(1);
    let cache_dir = arguments.next().ok_or("usage: ask CACHE_DIR [OWNER/NAME | FILE.gguf]")?;
    let source = match arguments.next() {
        Some(file) if file.ends_with(".gguf") => Source::File(file.into()),
        Some(repo) => Source::Hub(repo),
        None => Source::default(),
    };
    let mut options = Options::new(source, cache_dir);
    options.endpoint = std::env::var("HF_ENDPOINT").ok();
    options.token = std::env::var("HF_TOKEN").ok();
    let model = LocalModel::load(options, |progress| match progress {
        Progress::Downloading { done, total } | Progress::Converting { done, total }
            if done < total => {}
        step => drop(writeln!(io::stderr(), "{step:?}")),
    });
    Ok(model.await?)
}

fn request(line: &str) -> Result<Request> {
    let line: Line = serde_json::from_str(line)?;
    let mut request = Request::new(line.messages, line.max_tokens.unwrap_or(128));
    (request.temperature, request.seed) = (line.temperature, line.seed);
    let tool = |offer: Offer| Tool::new(offer.name, offer.description, offer.parameters);
    request.tools = line.tools.into_iter().map(tool).collect();
    for (name, kind) in line.shape.unwrap_or_default() {
        let kind = if kind == "text" {
            FieldKind::Text
        } else if let Ok((min, max)) = Deserialize::deserialize(&kind) {
            FieldKind::Integer(min, max)
        } else {
            FieldKind::Choice(serde_json::from_value(kind)?)
        };
        request.shape =
            Some(request.shape.unwrap_or_else(|| Shape::new("reply")).field(name, kind));
    }
    Ok(request)
}

async fn ask(model: &LocalModel, request: &Request) -> Value {
    let (start, cpu_start, computed) = (Instant::now(), cpu_ticks(), model.computed_tokens().await);
    let (key, text, calls, usage) = match model.complete(request).await {
        Ok(reply) => ("text", reply.text, reply.tool_calls, reply.usage),
        Err(error) => ("error", error.message, Vec::new(), error.usage),
    };
    let usage = usage.unwrap_or_default();
    json!({
        key: text,
        "tool_calls": calls,
        "input": usage.input,
        "output": usage.output,
        "computed": model.computed_tokens().await - computed,
        "seconds": start.elapsed().as_millis() as f64 / 1000.0,
        "cpu_seconds": cpu_ticks().zip(cpu_start).map(|(end, start)| (end - start) as f64 / 100.0),
    })
}

/// The process's user and system time in hundredths of a second, on Linux.
fn cpu_ticks() -> Option<u64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
}
