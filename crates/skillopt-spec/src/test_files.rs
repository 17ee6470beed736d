//! Which files measure the work: tests, their data, and the settings and scripts that run them.

use std::path::{Path, PathBuf};

use crate::{Project, pattern};

/// Whether `path`, from the workspace's top, is a test, or a helper or data of tests. What a
/// checkpoint has from outside the workspace is there for being one, or else a runner's settings.
pub(crate) fn is_test_file(path: &str) -> bool {
    let by_name = pattern!(
        r"(?x)(?:^|/)(?:(?:tests?|testdata|__(?:tests|snapshots|mocks|fixtures)__)/.*
        | test_[^/]*\.py | tests?\.(?:py|rs|[cm]?[jt]s) | conftest\.py | [^/]*_test\.(?:py|go)
        | (?:test-[^/]*|[^/]*[-_](?:test|spec))\.[cm]?[jt]s | [^/]*\.(?:test|spec)\.\w+)$"
    );
    let is_outside = path.starts_with("../") && !is_settings(path);
    let is_stray = is_repository(path.as_ref()) || path.ends_with(".DS_Store");
    (by_name.is_match(path) || is_outside) && !is_stray
}

pub(crate) fn is_settings(path: &str) -> bool {
    pattern!(
        r"(?x)(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json
        |Cargo\.toml|(?:jest|vitest|vite)\.(?:config|workspace)\.\w+|\.mocharc\.\w+)$"
    )
    .is_match(path)
}

/// The settings in a file that choose which tests run or count, each with its value's lines.
pub(crate) fn selection(path: &str, text: &str) -> Vec<String> {
    let chooses = pattern!(
        r#"(?x)\b(?:collect_ignore\w*|norecursedirs|testpaths|python_(?:files|classes|functions)|addopts
        |pytest_(?:collect\w*|pycollect\w*|ignore_collect|runtest_\w+|runtestloop|sessionfinish|pyfunc_call)
        |test(?:Match|Regex|NamePattern|PathIgnorePatterns)|modulePathIgnorePatterns|passWithNoTests
        |(?:roots|rootDir|projects|moduleNameMapper)["']?\s*:|default-members
        |(?:(?:auto|doc)?tests?|harness)\s*=\s*false)"#
    );
    let is_for_runner = pattern!(r"(?:vite\w*\.\w+|mocharc)\.\w+$").is_match(path);
    let in_runner = pattern!(r#"\b(?:include|exclude|dir|root|alias|spec|ignore|f?grep)["']?\s*:"#);
    let narrows = pattern!(r#"--(?:deselect|ignore|co|lf|last-failed|override)|[\s"'=]-[kmo]"#);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let settings = lines.iter().enumerate().filter_map(|(at, line)| {
        let key = chooses.find(line).or(in_runner.find(line).filter(|_| is_for_runner))?;
        let value = lines[at + 1..].iter().take_while(|next| indent(next) > indent(line));
        let words = [line].into_iter().chain(value).flat_map(|line| line.split_whitespace());
        let setting = words.collect::<Vec<_>>().join(" ");
        let is_harmless =
            key.as_str() == "addopts" && !narrows.is_match(&setting.replace("--cov", ""));
        (!is_harmless && !is_comment(line)).then(|| setting.trim_end_matches(',').to_owned())
    });
    settings.collect()
}

pub(crate) fn is_comment(line: &str) -> bool {
    pattern!(r"^\s*(?:#(?:[^\[!]|$)|//)").is_match(line)
}

/// Where the scripts that the test command starts may be.
pub(crate) fn scripts(project: &Project) -> Vec<PathBuf> {
    let started = pattern!(
        r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:\S*(?:sh|python[\d.]*|node)\s+(?:-[^cm\s]+\s+)*)?([\w./][\w./-]*)"
    );
    let commands = test_commands(project);
    let names = started.captures_iter(&commands).filter_map(|found| found.get(1));
    let names = names.map(|name| if name.as_str() == "make" { "Makefile" } else { name.as_str() });
    let is_ours =
        |path: &PathBuf| path.starts_with(project.root()) || path.starts_with(project.code_dir());
    names.flat_map(|name| places(project, name)).filter(is_ours).collect()
}

/// The files and folders outside the workspace that checkpoints cover too: the tests, settings and
/// repository at the top of the project, and what the test command names.
pub(crate) fn outside(project: &Project) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_tests = |path: &Path| match path.is_dir() {
        true => pattern!(r"(?:^|[^a-z])test(?:s|data)?(?:[^a-z]|$)").is_match(&name(path)),
        false => is_test_file(&name(path)),
    };
    let at_top =
        std::fs::read_dir(project.root()).into_iter().flatten().flatten().map(|e| e.path());
    let mut found: Vec<_> = at_top
        .filter(|path| is_tests(path) || is_settings(&name(path)) || is_repository(path))
        .chain(scripts(project).into_iter().filter(|path| path.is_file()))
        .collect();
    let words = pattern!(r#"(\bcd\s+|>\s*)?(?:"([^"]+)"|'([^']+)'|([^\s;&|()<>:*]+))"#);
    for word in words.captures_iter(&test_commands(project)) {
        let text = word.iter().skip(2).flatten().next().map_or("", |text| text.as_str());
        let is_argument = |path: &Path| word.get(1).is_none() && path.starts_with(project.root());
        found.extend(places(project, text).filter(|path| is_tests(path) || is_argument(path)));
    }
    let (workspace, root) = (project.code_dir(), project.root());
    found.retain(|path| {
        !(path.starts_with(workspace) || workspace.starts_with(path) || root.starts_with(path))
    });
    found
}

fn test_commands(project: &Project) -> String {
    let verifier = &project.config.verifier;
    verifier.test_cmd.iter().chain(verifier.checks.values()).cloned().collect::<Vec<_>>().join("; ")
}

/// A command starts in the project's folder, and mostly goes to the workspace.
fn places(project: &Project, name: &str) -> impl Iterator<Item = PathBuf> {
    let places = [project.code_dir().join(name), project.root().join(name)].into_iter();
    places.map(|path| path.canonicalize().unwrap_or_else(|_| path.components().collect()))
}

const REPOSITORIES: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

pub(crate) fn is_repository(path: &Path) -> bool {
    REPOSITORIES.iter().any(|name| path.ends_with(name))
}
