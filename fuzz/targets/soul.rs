//! `SOUL.md`: every limit is usable, an error names a real line, and line ends change nothing.

use skillopt_core::Limits;

pub fn fuzz(data: &[u8]) {
    let text = String::from_utf8_lossy(data).replace('\r', "\n");
    let read = Limits::parse(&text);
    match &read {
        Ok(limits) => {
            assert!(limits.min_cases > 0 && (0.0..=1.0).contains(&limits.max_drop), "{limits:?}");
            assert!(limits.immutable_rules.iter().all(|rule| !rule.trim().is_empty()));
        }
        Err(error) => {
            let line = error.line().expect("the error names a line");
            assert!((1..=text.lines().count()).contains(&line), "{error}");
        }
    }
    let end = ["\r\n", "\r"][data.len() % 2];
    assert_eq!(Limits::parse(&text.replace('\n', end)), read);
}
