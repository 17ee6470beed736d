//! File names as text. A name that is no UTF-8, as from a GBK zip file, must come back exactly.

use std::path::{Path, PathBuf};

/// A stray byte is written as this private-use character plus its value.
const ESCAPE: u32 = 0x10_FF00;

fn escaped(byte: &u8) -> Option<char> {
    char::from_u32(ESCAPE + u32::from(*byte))
}

pub fn as_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match u32::from(c) < ESCAPE {
                true => text.push(c),
                false => text.extend(c.to_string().as_bytes().iter().filter_map(escaped)),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escaped));
    }
    text
}

pub fn as_path(text: &str) -> PathBuf {
    let mut bytes = Vec::new();
    for c in text.chars() {
        match u32::from(c).checked_sub(ESCAPE) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(&bytes).into_owned().into()
}
