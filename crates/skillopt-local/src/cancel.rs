//! Long computations that leave the async runtime free, and end when nobody waits for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use skillopt_base::{Error, ErrorKind, Result};

/// Tells a computation whether its result is still wanted.
#[derive(Clone, Default)]
pub(crate) struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Fails once the result is no longer wanted.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(cancelled()) } else { Ok(()) }
    }

    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Model, "the embedded model was stopped")
}

struct SetOnDrop(Cancel);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.set();
    }
}

/// Runs `work` on a blocking thread. Dropping the future sets its [`Cancel`].
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> Result<T> {
    let guard = SetOnDrop(Cancel::default());
    let cancel = guard.0.clone();
    tokio::task::spawn_blocking(move || work(&cancel)).await.map_err(|error| {
        Error::new(ErrorKind::Model, format!("the embedded model crashed: {error}"))
            .with_hint("if the model's file is sound, please report this")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn dropping_the_future_cancels_the_work() {
        let (send, receive) = tokio::sync::oneshot::channel();
        let (release, held) = std::sync::mpsc::channel::<()>();
        let task = tokio::spawn(blocking(move |cancel| {
            let _ = send.send(cancel.clone());
            let _ = held.recv();
        }));
        let cancel = receive.await.unwrap();
        assert!(cancel.check().is_ok());
        task.abort();
        assert!(task.await.is_err());
        assert!(cancel.check().is_err());
        drop(release);
    }
}
