//! Keeps our reading, parsing and syncing off the threads that run a host's tasks.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{JoinError, JoinHandle};

use crate::{Error, ErrorKind, Result};

/// Work under way on a blocking thread of the caller's runtime. Await it for its result.
/// Dropping it stops the work at its next wait, and [`Running::cancel`] also waits for that.
#[derive(Debug)]
#[must_use = "dropping it stops the work"]
pub struct Running<T> {
    thread: JoinHandle<Result<T>>,
    /// The work goes on for as long as this lives.
    wanted: oneshot::Sender<()>,
}

impl<T: Send + 'static> Running<T> {
    pub(crate) fn start(work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        let (wanted, mut unwanted) = oneshot::channel();
        let runtime = Handle::current();
        let thread = tokio::task::spawn_blocking(move || {
            let mut work = pin!(work);
            runtime.block_on(poll_fn(|context| {
                if Pin::new(&mut unwanted).poll(context).is_ready() || is_closing(&runtime) {
                    return Poll::Ready(Err(stopped()));
                }
                work.as_mut().poll(context)
            }))
        });
        Self { thread, wanted }
    }

    /// Stops the work. When this returns, its locks are free and its commands have been killed.
    /// It gives the result if the work had ended already.
    pub async fn cancel(self) -> Option<T> {
        drop(self.wanted);
        joined(self.thread.await).ok()
    }
}

impl<T> Future for Running<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.thread).poll(context).map(joined)
    }
}

/// A runtime that shuts down drops our connections, and a round must not take that for a model's
/// failure. Tokio tells of it only by ending each new task at once.
fn is_closing(runtime: &Handle) -> bool {
    let probe = runtime.spawn(pending::<()>());
    let is_closing = probe.is_finished();
    probe.abort();
    is_closing
}

/// Runs a step that blocks. Once begun, it runs to its end.
pub(crate) async fn off_runtime<T: Send + 'static>(
    step: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    joined(tokio::task::spawn_blocking(step).await)
}

fn joined<T>(ended: Result<Result<T>, JoinError>) -> Result<T> {
    ended.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(stopped()),
    })
}

fn stopped() -> Error {
    Error::new(ErrorKind::Io, "the work was stopped").with_hint("start it again to go on")
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use tokio::sync::Notify;

    use super::*;

    #[test]
    fn work_never_sees_what_a_closing_runtime_drops() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (is_waiting, (failed, has_failed)) = (Arc::new(Notify::new()), mpsc::channel());
        let waits = is_waiting.clone();
        let work = async move {
            let mut connection = tokio::spawn(pending::<()>());
            let lost = poll_fn(|context| {
                let state = Pin::new(&mut connection).poll(context);
                waits.notify_one();
                state
            });
            failed.send(lost.await.is_err()).unwrap();
            Ok(())
        };
        let _outlives_it = (runtime.enter(), Running::start(work)).1;
        runtime.block_on(is_waiting.notified());
        drop(runtime);
        assert_eq!(has_failed.recv().ok(), None);
    }
}
