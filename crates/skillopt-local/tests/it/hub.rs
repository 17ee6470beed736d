//! A loopback stand-in for Hugging Face, which can misbehave.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use sha2::{Digest, Sha256};
use skillopt_local::{LocalModel, Options, Progress, Source};
use skillopt_store::Result;
use tempfile::TempDir;

use crate::tiny::Tiny;

#[derive(Default)]
pub struct State {
    pub files: HashMap<&'static str, Vec<u8>>,
    /// Answers every request with this status.
    pub status: Option<u16>,
    /// Hangs up at this byte of each file of weights.
    pub cut_at: Option<usize>,
    pub ignores_range: bool,
    pub corrupts: bool,
    /// Each request's head, in lower case.
    pub requests: Vec<String>,
    /// The first byte of each download of the weights.
    pub downloads: Vec<usize>,
}

/// A hub, its storage on a second port, and a cache.
pub struct Hub {
    state: Arc<Mutex<State>>,
    endpoint: String,
    cache: TempDir,
}

impl Hub {
    pub fn serving(model: &Tiny) -> Self {
        let state = Arc::new(Mutex::new(State { files: model.files(), ..State::default() }));
        let storage = listen(&state, String::new());
        Self { endpoint: listen(&state, storage), state, cache: TempDir::new().unwrap() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn options(&self) -> Options {
        let mut options = Options::new(Source::Hub("test/tiny".into()), self.cache.path());
        options.endpoint = Some(self.endpoint.clone());
        options
    }

    pub fn folder(&self) -> PathBuf {
        self.cache.path().join("test--tiny")
    }

    pub async fn load(&self) -> Result<LocalModel> {
        LocalModel::load(self.options(), |_| ()).await
    }

    /// The steps of a load that succeeds.
    pub async fn steps(&self) -> Vec<Progress> {
        let (send, steps) = std::sync::mpsc::channel();
        LocalModel::load(self.options(), move |step| send.send(step).unwrap()).await.unwrap();
        steps.try_iter().collect()
    }
}

fn listen(state: &Arc<Mutex<State>>, storage: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, state) = (listener.local_addr().unwrap(), state.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            answer(stream, &mut state.lock().unwrap(), &storage);
        }
    });
    format!("http://{address}")
}

fn answer(mut stream: TcpStream, state: &mut State, storage: &str) {
    let lines = BufReader::new(&stream).lines().map_while(|line| line.ok());
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let head = head.join("\n").to_lowercase();
    state.requests.push(head.clone());
    let path = head.split(' ').nth(1).unwrap_or_default();
    let name = path.strip_prefix("/test/tiny/resolve/main/").unwrap_or_default();
    let blob = path.strip_prefix("/blob/");
    let weights = state.files.get(blob.unwrap_or(name)).map_or(&[][..], Vec::as_slice);
    let (status, headers, mut body) = match (state.status, state.files.get(name)) {
        (Some(status), _) => (status, String::new(), Vec::new()),
        (_, Some(_)) if name.ends_with(".safetensors") => {
            let hash: String = Sha256::digest(weights).iter().map(|b| format!("{b:02x}")).collect();
            let linked = format!("X-Linked-ETag: \"{hash}\"\r\nX-Linked-Size: {}", weights.len());
            (302, format!("Location: {storage}/blob/{name}\r\n{linked}\r\n"), Vec::new())
        }
        _ if blob.is_some() => {
            let range = head.split_once("range: bytes=").filter(|_| !state.ignores_range);
            let start = range.map_or(0, |(_, r)| r.split('-').next().unwrap().parse().unwrap());
            state.downloads.push(start);
            let range = format!("Content-Range: bytes {start}-{}/*\r\n", weights.len() - 1);
            (if start > 0 { 206 } else { 200 }, range, weights[start..].to_vec())
        }
        (None, Some(file)) => (200, String::new(), file.clone()),
        (None, None) => (404, String::new(), Vec::new()),
    };
    let length = body.len();
    if blob.is_some() {
        body[length - 1] ^= u8::from(state.corrupts);
        body.truncate(state.cut_at.map_or(length, |cut| cut - (weights.len() - length)));
    }
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    let _ = stream.write_all(&[head.as_bytes(), &body].concat());
}
