use std::fs::{read_to_string, remove_dir_all, remove_file};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

struct Rig(tempfile::TempDir, Checkpoints);

impl Rig {
    fn new(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let checkpoints = Checkpoints::of(&Project::open(dir.path()).unwrap());
        let rig = Self(dir, checkpoints);
        files.iter().for_each(|(name, text)| rig.write(name, text));
        rig
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn take(&mut self) -> Snapshot {
        self.1.now().unwrap()
    }
}

#[test]
fn a_revert_restores_bytes_modes_and_links() {
    let mut rig = Rig::new(&[("a", "one\r\n"), ("lib/b", "two"), ("run", "three")]);
    std::fs::set_permissions(rig.path("run"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("a", rig.path("link")).unwrap();
    let before = rig.take();
    rig.write("a", "uno\r\n");
    remove_file(rig.path("run")).unwrap();
    remove_file(rig.path("link")).unwrap();
    remove_dir_all(rig.path("lib")).unwrap();
    rig.write("lib", "a file now");
    rig.write("link", "no link now");
    let after = rig.take();
    assert!(rig.1.revert(&before.changed(&after), &after, &before).unwrap().is_empty());
    assert_eq!(rig.take(), before);
}

#[test]
fn a_file_that_someone_has_changed_since_is_left() {
    let mut rig = Rig::new(&[("a", "old"), ("b", "old")]);
    let before = rig.take();
    ["a", "b"].iter().for_each(|name| rig.write(name, "agent"));
    let after = rig.take();
    rig.write("b", "mine");
    assert_eq!(rig.1.revert(&["a", "b"], &after, &before).unwrap(), ["b"]);
    assert_eq!(["a", "b"].map(|name| read_to_string(rig.path(name)).unwrap()), ["old", "mine"]);
}

#[test]
fn the_contents_of_tools_folders_and_the_projects_own_files_are_no_part_of_it() {
    let names = [
        ".git/HEAD",
        "target/CACHEDIR.TAG",
        "target/x",
        "specs/a.md",
        "config.yaml",
        "src/target/y",
    ];
    let mut rig = Rig::new(&names.map(|name| (name, "")));
    assert_eq!(Snapshot::default().changed(&rig.take()), [".git", "src/target/y"]);
}

#[test]
fn a_damaged_copy_is_never_written_back() {
    let mut rig = Rig::new(&[("a", "old")]);
    let before = rig.take();
    rig.write("a", "new");
    let after = rig.take();
    std::fs::write(rig.1.objects.path(before.objects().next().unwrap()), "bad").unwrap();
    assert!(rig.1.revert(&["a"], &after, &before).is_err());
    assert_eq!(read_to_string(rig.path("a")).unwrap(), "new");
}

#[test]
fn no_cut_of_a_diff_leaves_part_of_a_secret() {
    let mut rig = Rig::new(&[("a.py", "")]);
    let before = rig.take();
    let (key, filler) = (format!("ghp_{}", "Zq7".repeat(12)), "pass\n".repeat(30));
    rig.write("a.py", &format!("{filler}send({key})\n{filler}"));
    let after = rig.take();
    for most in 200..450 {
        let diff = rig.1.diff(&before, &after, &Default::default(), most).unwrap();
        assert!(diff.contains("+pass") && !diff.contains("Zq7"), "{diff}");
    }
}
