//! Threads that last for one job.

use std::panic::resume_unwind;
use std::thread::{self, Builder};

use tidemark_model::{Error, Result};

pub fn not_started(error: std::io::Error) -> Error {
    Error::Unavailable(format!("Cannot start a thread: {error}"))
}

/// Does one job on a new thread of that name while this thread does another. If none can be had, it does neither.
pub fn side_by_side<A: Send, B>(
    name: &str,
    there: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> B,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let thread = Builder::new().name(name.into()).spawn_scoped(scope, there).map_err(not_started)?;
        let of_here = here();
        Ok((thread.join().unwrap_or_else(|panic| resume_unwind(panic)), of_here))
    })
}
