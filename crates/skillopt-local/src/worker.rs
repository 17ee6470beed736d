//! Long computations that leave the async runtime free, and end when nobody waits for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use skillopt_store::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

/// Tells a computation whether its result is still wanted.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Fails once the result is no longer wanted.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(cancelled()) } else { Ok(()) }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Model, "the embedded model was stopped")
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Ordering::Relaxed);
    }
}

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

/// A thread that runs jobs in turn, on state that it owns, and ends when dropped.
///
/// Not a pool: allocators keep freed memory per thread, so a cache that is filled from several
/// threads in turn can take several times its size.
pub(crate) struct Worker<S>(mpsc::Sender<Job<S>>);

impl<S: Send + 'static> Worker<S> {
    pub fn start(mut state: S) -> Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job<S>>();
        let thread = std::thread::Builder::new().name("skillopt-local".into());
        thread.spawn(move || jobs.into_iter().for_each(|job| job(&mut state))).map_err(
            |error| {
                Error::new(ErrorKind::Model, format!("cannot start the embedded model: {error}"))
                    .with_hint("close other programs, then try again")
            },
        )?;
        Ok(Self(sender))
    }

    /// Runs `work` after the jobs before it. Dropping the future sets its [`Cancel`].
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S, &Cancel) -> T + Send + 'static,
    ) -> Result<T> {
        let guard = CancelOnDrop(Cancel::default());
        let (cancel, (answer, result)) = (guard.0.clone(), oneshot::channel());
        // If the thread has panicked, the job is dropped and `result` says so.
        let _ = self.0.send(Box::new(move |state| drop(answer.send(work(state, &cancel)))));
        result.await.map_err(|_| {
            Error::new(ErrorKind::Model, "the embedded model crashed")
                .with_hint("if the model's file is sound, please report this")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn dropping_the_future_cancels_its_job_and_no_other() {
        let worker = Worker::start(Vec::new()).unwrap();
        let ((started, running), (release, held)) = (oneshot::channel(), mpsc::channel::<()>());
        let job = worker.run(move |cancelled, cancel| {
            cancelled.push(cancel.check().is_err());
            started.send(()).unwrap();
            let _ = held.recv();
            cancelled.push(cancel.check().is_err());
        });
        tokio::select! {
            _ = job => unreachable!("the job is held"),
            _ = running => {}
        }
        drop(release);
        let next = worker.run(|cancelled, cancel| (cancelled.clone(), cancel.check().is_err()));
        assert_eq!(next.await.unwrap(), (vec![false, true], false));
    }

    #[tokio::test]
    async fn a_panic_is_an_error() {
        let worker = Worker::start(()).unwrap();
        assert!(worker.run(|(), _| panic!("on purpose")).await.is_err());
        assert!(worker.run(|(), _| ()).await.is_err());
    }
}
