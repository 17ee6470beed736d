//! One pass over the text for the literals that secrets stand next to. Only there does a reader
//! look closer, so clean text costs little more than that pass.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::shapes::{self, Shape};
use super::{Span, command, header, link, name, pem, url};

#[derive(Clone, Copy)]
enum Trigger {
    Shape(&'static Shape),
    Name,
    Scheme,
    Url,
    Dsn,
    KeyBlock,
    Flag,
}

struct Triggers {
    automaton: AhoCorasick,
    kinds: Vec<Trigger>,
}

static TRIGGERS: LazyLock<Triggers> = LazyLock::new(|| {
    let groups: [(&[&str], Trigger); 6] = [
        (name::STEMS, Trigger::Name),
        (&["bearer ", "basic "], Trigger::Scheme),
        (&["://", r":\/\/"], Trigger::Url),
        (&["@tcp("], Trigger::Dsn),
        (&["private key", "private-lines:"], Trigger::KeyBlock),
        (command::FLAGS, Trigger::Flag),
    ];
    let others = groups.into_iter().flat_map(|(all, kind)| all.iter().map(move |&one| (one, kind)));
    let shapes = shapes::SHAPES.iter().flat_map(|shape| {
        shape.prefixes.split_ascii_whitespace().map(move |prefix| (prefix, Trigger::Shape(shape)))
    });
    let (literals, kinds): (Vec<_>, _) = others.chain(shapes).unzip();
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(literals)
        .expect("a few hundred short literals fit an automaton");
    Triggers { automaton, kinds }
});

/// The secrets in `text`, in no order and perhaps overlapping.
pub fn secrets(text: &str) -> Vec<Span> {
    let mut found = shapes::bot_tokens(text);
    // Readers run far only over what they remove. Not looking into that again keeps this linear.
    let mut covered = 0..0;
    for hit in TRIGGERS.automaton.find_overlapping_iter(text) {
        if covered.contains(&hit.start()) {
            continue;
        }
        let (at, known) = (hit.range(), found.len());
        match TRIGGERS.kinds[hit.pattern()] {
            Trigger::Shape(shape) => {
                if let Some(key) = shape.read(text, at) {
                    found.extend(shapes::partner(text, &key).into_iter().chain([key]));
                }
            }
            Trigger::Name => link::read_named(text, at, &mut found),
            Trigger::Scheme => found.extend(header::lone_scheme(text, at)),
            Trigger::Url => found.extend(url::userinfo(text, at.end)),
            Trigger::Dsn => found.extend(url::dsn_password(text, at.start)),
            Trigger::KeyBlock => found.extend(pem::read(text, at, covered.end)),
            Trigger::Flag => found.extend(command::read(text, at)),
        }
        if let Some(last) = found[known..].last().filter(|last| last.end > covered.end) {
            covered = last.clone();
        }
    }
    found
}
