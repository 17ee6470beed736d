//! Runs one command again and again from the same files, with a fault at each of its writes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::audit;
use super::tracer::{Fault, Point, Traced, Trial};
use crate::sandbox::Sandbox;

/// A sample has one write in so many.
const STRIDE: usize = 12;

/// A command, with the files that it starts from.
pub trait Scene {
    fn sandbox(&self) -> &Sandbox;

    fn trial(&self) -> Trial<'_>;

    /// Checks what `run` has left, recovers as a user would, and checks again.
    fn check(&self, run: &Traced);
}

/// The source of every random choice.
pub fn rng() -> ChaCha8Rng {
    let seed = std::env::var("SKILLOPT_FAULTS_SEED").map_or(1, |seed| seed.parse().unwrap());
    ChaCha8Rng::seed_from_u64(seed)
}

/// Gives a count for docs/architecture.md, under `--nocapture`.
#[expect(clippy::print_stdout, reason = "the test harness captures it")]
pub fn tell(count: std::fmt::Arguments<'_>) {
    println!("{}: {count}", std::thread::current().name().unwrap_or_default());
}

pub fn kill_at_every_write(scene: &impl Scene) {
    sweep(scene, &[Fault::Kill], 1);
}

/// Every other fault, at a sample of the writes or, under `SKILLOPT_FAULTS_ALL`, at all.
pub fn hinder(scene: &impl Scene) {
    let stride = if std::env::var_os("SKILLOPT_FAULTS_ALL").is_some() { 1 } else { STRIDE };
    sweep(scene, &[Fault::DiskFull, Fault::ReadOnly, Fault::IoError, Fault::CtrlC], stride);
}

fn sweep(scene: &impl Scene, faults: &[Fault], stride: usize) {
    let start = Snapshot::of(&scene.sandbox().path(""));
    let clean = scene.trial().run();
    assert_eq!(clean.output.code, Some(0), "{}{}", clean.output.stdout, clean.output.stderr);
    scene.check(&clean);
    let (writes, mut rng, mut failed) = (clean.writes.len(), rng(), Vec::new());
    for &fault in faults {
        let mut struck = 0;
        for first in (0..writes).step_by(stride) {
            let at = rng.random_range(first..writes.min(first + stride));
            start.restore();
            let run = scene.trial().fault(fault, Point::Write(at)).run();
            struck += usize::from(run.fault.is_some());
            let check = || {
                audit::ending(scene.sandbox(), &run);
                scene.check(&run);
                audit::tidiness(scene.sandbox());
            };
            if catch_unwind(AssertUnwindSafe(check)).is_err() {
                failed.push(format!("{fault:?} at write {at}, {:?}", run.writes.get(at)));
            }
        }
        tell(format_args!("{fault:?} at {struck} of {writes} writes"));
        assert!(struck > 0 && struck == writes.div_ceil(stride), "the writes vary from run to run");
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

/// A folder's content. It is restored in place, since some of our files name others by path.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    root: PathBuf,
    /// The mode of each entry, and the bytes of each file.
    entries: BTreeMap<PathBuf, (u32, Option<Vec<u8>>)>,
}

impl Snapshot {
    pub fn of(root: &Path) -> Self {
        let entries = walkdir::WalkDir::new(root).into_iter().map(|entry| {
            let path = entry.unwrap().into_path();
            let kept = (path.metadata().unwrap().permissions().mode(), fs::read(&path).ok());
            (path, kept)
        });
        Self { root: root.into(), entries: entries.collect() }
    }

    pub fn restore(&self) {
        fs::remove_dir_all(&self.root).unwrap();
        for (path, (mode, bytes)) in &self.entries {
            bytes.as_ref().map_or_else(|| fs::create_dir(path), |b| fs::write(path, b)).unwrap();
            fs::set_permissions(path, PermissionsExt::from_mode(*mode)).unwrap();
        }
    }
}
