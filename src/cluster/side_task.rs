//! Work that may take long, such as a query, and that a reconciler's rounds must not wait for.

use std::{future::pending, panic::resume_unwind, pin::Pin};

use futures::{
    FutureExt,
    future::{MaybeDone, maybe_done},
};
use tokio_util::task::AbortOnDropHandle;

use super::driver::spawn;

/// At most one piece of work at a time. Dropping it ends the work.
pub struct SideTask<T>(Option<MaybeDone<AbortOnDropHandle<T>>>);

impl<T> Default for SideTask<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> SideTask<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(maybe_done(spawn(work))))
    }

    /// True until the result has been taken.
    pub fn is_started(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_running(&mut self) -> bool {
        self.is_started() && self.finished().now_or_never().is_none()
    }

    /// Resolves when there is a result to take.
    pub async fn finished(&mut self) {
        match &mut self.0 {
            Some(work) => work.await,
            None => pending().await,
        }
    }

    pub fn take_result(&mut self) -> Option<T> {
        self.finished().now_or_never();
        let result = Pin::new(self.0.as_mut()?).take_output()?;
        self.0 = None;
        Some(result.unwrap_or_else(|error| resume_unwind(error.into_panic())))
    }
}
