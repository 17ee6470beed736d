//! A home folder that can be stored in one file, and made again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::sandbox::Sandbox;

/// Approvals and triggers are tied to a workspace's path, so it is always the same.
const PLACE: &str = "/tmp/skillopt-released";

pub type Files = BTreeMap<String, Content>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Folder,
    Text(String),
    Base64(String),
}

pub struct Home {
    pub sandbox: Sandbox,
    pub lock: File,
}

impl std::ops::Deref for Home {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Home {
    pub fn with(files: &Files) -> Self {
        let lock = File::create(format!("{PLACE}.lock")).unwrap();
        lock.lock().unwrap();
        // What a killed test has left.
        let _ = fs::remove_dir_all(PLACE);
        let mut builder = tempfile::Builder::new();
        let mut sandbox = Sandbox::at(builder.prefix(PLACE).rand_bytes(0).tempdir().unwrap());
        sandbox.set_env("TZ", "UTC");
        for (name, content) in files {
            let path = sandbox.home().join(name);
            match content {
                Content::Folder => fs::create_dir_all(path).unwrap(),
                Content::Text(text) => fs::write(path, text).unwrap(),
                Content::Base64(text) => fs::write(path, STANDARD.decode(text).unwrap()).unwrap(),
            }
        }
        Self { sandbox, lock }
    }

    pub fn files(&self) -> Files {
        let mut files = Files::new();
        self.collect(self.home(), &mut files);
        files
    }

    fn collect(&self, folder: &Path, files: &mut Files) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.ends_with("__pycache__") {
                continue;
            }
            let content = if path.is_dir() {
                self.collect(&path, files);
                Content::Folder
            } else {
                let text = String::from_utf8(fs::read(&path).unwrap());
                text.map_or_else(|e| Content::Base64(STANDARD.encode(e.as_bytes())), Content::Text)
            };
            files.insert(path.strip_prefix(self.home()).unwrap().to_str().unwrap().into(), content);
        }
    }
}
