//! Keeps a thread awake for a program that sends one read straight after another.
//!
//! Waking an idle core takes longer than a small query does. A client earns a vigil only while no other sends HTTP
//! requests: among several, the threads have work anyway, and polling would take cores from it.

use std::pin::pin;
use std::task::Context;
use std::time::{Duration, Instant};

/// How soon a read must follow a reply, and so how long the next is watched for.
const PROMPT: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(super) struct Vigil {
    replied: Option<Instant>,
    /// The number of this connection's last read among all of the daemon's requests.
    last_read: u64,
    is_earned: bool,
}

impl Vigil {
    pub fn request_began(&mut self) {
        self.is_earned = false;
    }

    pub fn request_is_read(&mut self, number: u64) {
        self.is_earned = std::mem::replace(&mut self.last_read, number) + 1 == number && self.has_just_replied();
    }

    pub fn replied(&mut self) {
        self.replied = Some(Instant::now());
    }

    /// If the next request is worth watching for, has the task polled again once its thread has served all others.
    pub fn watch(&self, context: &mut Context<'_>) -> bool {
        self.is_earned && self.has_just_replied() && pin!(tokio::task::yield_now()).poll(context).is_pending()
    }

    fn has_just_replied(&self) -> bool {
        self.replied.is_some_and(|replied| replied.elapsed() < PROMPT)
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    #[test]
    fn only_a_lone_and_prompt_reader_is_watched_for() {
        let watches = |vigil: &Vigil| vigil.watch(&mut Context::from_waker(Waker::noop()));
        // A reply that is yet to come stays recent however slowly the test runs.
        let (recent, old) = (Instant::now().checked_add(Duration::from_secs(3600)), Instant::now().checked_sub(PROMPT));
        let mut vigil = Vigil { replied: recent, ..Vigil::default() };
        vigil.request_is_read(1);
        assert!(watches(&vigil));
        assert!(!watches(&Vigil { replied: old, ..vigil }));
        vigil.request_began();
        assert!(!watches(&vigil));
        vigil.request_is_read(3);
        assert!(!watches(&vigil));
        vigil.replied = old;
        vigil.request_is_read(4);
        assert!(!watches(&Vigil { replied: recent, ..vigil }));
    }
}
