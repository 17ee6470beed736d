//! The source keeps the shape that docs/architecture.md gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillopt_store::text::pattern;

type Imports = BTreeMap<String, BTreeSet<String>>;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The code in `path` or below it, without tests and comments.
fn code(path: &Path) -> String {
    if path.to_string_lossy().ends_with("tests.rs") {
        return String::new();
    }
    let Ok(entries) = path.read_dir() else {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let unwanted = pattern(r"//.*|#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+ \{(?s:.*)");
        return unwanted.replace_all(&text, "").into();
    };
    entries.map(|entry| code(&entry.unwrap().path())).collect()
}

/// The top-level modules that each one imports, also through the root's re-exports.
fn imports(src: &Path) -> Imports {
    let root = code(&src.join("lib.rs")) + &code(&src.join("main.rs"));
    let (word, mut owners) = (pattern(r"\w+"), BTreeMap::new());
    for found in pattern(r"use (?:self::|crate::)?(\w+)::([^;]+);").captures_iter(&root) {
        let names = word.find_iter(found.get(2).unwrap().as_str());
        owners.extend(names.map(|name| (name.as_str(), found.get(1).unwrap().as_str())));
    }
    let declared = pattern(r"mod (\w+);");
    let modules: Vec<_> = declared.captures_iter(&root).map(|it| it.extract::<1>().1[0]).collect();
    owners.extend(modules.iter().map(|&module| (module, module)));
    let paths = pattern(r"crate::(\{[^;]+|\w+)");
    let of = |&module: &&str| {
        let code = code(&src.join(module)) + &code(&src.join(module).with_extension("rs"));
        let names =
            paths.captures_iter(&code).flat_map(|it| word.find_iter(it.extract::<1>().1[0]));
        let used = names.filter_map(|name| owners.get(name.as_str()).copied());
        let others = used.filter(|other| *other != module && modules.contains(other));
        (module.to_owned(), others.map(String::from).collect())
    };
    modules.iter().map(of).collect()
}

/// What is left when modules that import none of the rest are taken away, again and again.
fn circles(mut imports: Imports) -> Imports {
    let is_free =
        |all: &Imports, used: &BTreeSet<String>| used.iter().all(|it| !all.contains_key(it));
    while let Some((free, _)) = imports.iter().find(|(_, used)| is_free(&imports, used)) {
        imports.remove(&free.clone());
    }
    imports
}

#[test]
fn the_modules_of_each_crate_import_in_one_direction() {
    for folder in repository().join("crates").read_dir().unwrap() {
        let src = folder.unwrap().path().join("src");
        assert_eq!(circles(imports(&src)), Imports::new(), "{}", src.display());
    }
}

#[test]
fn a_circle_through_a_re_export_would_be_found() {
    let src = tempfile::tempdir().unwrap();
    let files = [
        ("lib", "mod a; mod b; mod c; pub use a::A;"),
        ("a", "use crate::b::B;"),
        ("b", "use crate::{A, c};"),
    ];
    for (name, text) in files {
        std::fs::write(src.path().join(name).with_extension("rs"), text).unwrap();
    }
    assert_eq!(circles(imports(src.path())).into_keys().collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn every_path_that_the_architecture_cites_exists() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let cited = pattern(r"`(crates/[^`]+)`");
    let paths: Vec<_> = cited.captures_iter(&page).map(|it| it.extract::<1>().1[0]).collect();
    let missing: Vec<_> = paths.iter().filter(|path| !repository().join(path).exists()).collect();
    assert!(!paths.is_empty() && missing.is_empty(), "{missing:?}");
}
