//! A request as the server saw it.

use std::io::BufRead;

use serde_json::Value;

/// One request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Received {
    /// How many requests came before this one.
    pub index: usize,
    /// The path and query, such as `/v1/chat/completions`.
    pub path: String,
    /// The headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, or `Null` if it is not JSON.
    pub body: Value,
}

impl Received {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The name of the model that was asked.
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The chat's messages.
    pub fn messages(&self) -> &[Value] {
        list(&self.body["messages"])
    }

    /// The text of each message with this role, in order. One that comes in parts gives each.
    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.messages().iter().filter(|message| message["role"] == role).flat_map(content).collect()
    }

    /// The system messages, joined by line feeds.
    pub fn system(&self) -> String {
        self.texts("system").join("\n")
    }

    /// The user's last message, or nothing.
    pub fn last_user(&self) -> &str {
        self.texts("user").pop().unwrap_or_default()
    }

    /// Every message, joined by line feeds.
    pub fn text(&self) -> String {
        self.messages().iter().flat_map(content).collect::<Vec<_>>().join("\n")
    }

    /// The name of the JSON Schema that the reply should follow.
    pub fn schema_name(&self) -> Option<&str> {
        self.body["response_format"]["json_schema"]["name"].as_str()
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        let tools = list(&self.body["tools"]).iter();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The next request on a connection, or `None` once it is closed or speaks no HTTP.
    pub(crate) fn read(connection: &mut impl BufRead) -> Option<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let starts_well = connection.fill_buf().ok()?.first()?.is_ascii_uppercase();
            // A TLS greeting has no line end to wait for.
            if head.is_empty() && !starts_well {
                return None;
            }
            connection.read_until(b'\n', &mut head).ok()?;
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).ok()?;
        let headers = parsed.headers.iter().map(|header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        });
        let path = parsed.path?.to_owned();
        let mut request = Self { index: 0, path, headers: headers.collect(), body: Value::Null };
        let mut body = vec![0; request.header("content-length").unwrap_or("0").parse().ok()?];
        connection.read_exact(&mut body).ok()?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();
        Some(request)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn content(message: &Value) -> Vec<&str> {
    let texts = match &message["content"] {
        Value::Array(parts) => parts.iter().map(|part| &part["text"]).collect(),
        whole => vec![whole],
    };
    texts.into_iter().map(|text| text.as_str().unwrap_or_default()).collect()
}
