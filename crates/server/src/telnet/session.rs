//! Carries out one connection's lines.

use std::time::Duration;

use memchr::memchr;
use tidemark::{Error, Ingest, Outcome, quote};

use super::commands::{self, Action};
use super::outbox::Outbox;
use crate::access::credentials::Secret;
use crate::access::{Caller, Peer, Role};
use crate::connection::complain;
use crate::daemon::Daemon;
use crate::http::route::mode_serves;
use crate::observe::statistics::{self, Event};

/// How long to wait before offering the store a batch again.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Errors of one read, other than refused points, beyond which the rest go unanswered.
const MAX_ERRORS: usize = 10_000;

pub(super) struct Session<'a> {
    daemon: &'a Daemon,
    caller: Caller,
    secret: Option<Secret>,
    ingest: Ingest,
    pub outbox: Outbox,
    /// Errors that are not about a point, each after the offset of its line.
    errors: Vec<(usize, String)>,
    has_uncommitted: bool,
    /// Why points were given up since the last reply to a command. The next one must not vouch for them.
    loss: Option<Error>,
    /// Whether input is being skipped up to the end of a line that is too long.
    is_skipping: bool,
    has_exited: bool,
}

/// How far to go through a buffer's whole lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    /// Up to the first command that is not a write.
    Command,
    End,
}

fn line_at(text: &[u8], start: usize) -> &[u8] {
    let rest = &text[start..];
    rest[..memchr(b'\n', rest).unwrap_or(rest.len())].trim_ascii()
}

/// The first word and the rest. A file that is piped in may begin with a byte order mark.
fn split_command(line: &[u8]) -> (&[u8], &[u8]) {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let (word, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    (word, rest.trim_ascii_start())
}

impl<'a> Session<'a> {
    pub async fn new(daemon: &'a Daemon, peer: Peer, outbox: Outbox) -> Self {
        Self {
            daemon,
            caller: daemon.access.identify(peer, None, daemon.settings()).await,
            secret: None,
            ingest: daemon.db.ingest(),
            outbox,
            errors: Vec::new(),
            has_uncommitted: false,
            loss: None,
            is_skipping: false,
            has_exited: false,
        }
    }

    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    pub fn may_write(&self) -> bool {
        self.caller.roles.allow(Role::Write) && mode_serves(self.daemon.settings().mode, Role::Write)
    }

    fn command(&self, word: &[u8]) -> Option<(&'static str, Role, Action)> {
        commands::served(self.daemon.settings()).find(|(name, ..)| name.as_bytes() == word)
    }

    /// Carries out whole lines of `text`, and says how many of its bytes are done with.
    pub async fn take_lines(&mut self, text: &[u8], until: Until) -> usize {
        let settings = self.daemon.settings();
        // Credentials that have been taken out of the file stop working on open connections too.
        if self.secret.is_some() {
            self.identify().await;
        }
        let mut start = 0;
        while !self.has_exited {
            if !self.is_skipping && self.may_write() {
                start = self.ingest.put_lines(text, start);
            }
            let end = memchr(b'\n', &text[start..]).map(|length| start + length);
            let line = &text[start..end.unwrap_or(text.len())];
            if !self.is_skipping && line.len() > settings.max_line_size.0 {
                self.is_skipping = true;
                self.ingest
                    .refuse(start, format!("line longer than {} (tsd.limits.line_size)", settings.max_line_size));
            }
            let Some(end) = end else { break };
            if !std::mem::take(&mut self.is_skipping) {
                let action = self.command(split_command(line).0).map(|(.., action)| action);
                if until == Until::Command && !matches!(action, None | Some(Action::Add(_))) {
                    break;
                }
                self.carry_out(text, start, line).await;
            }
            start = end + 1;
        }
        self.flush(text).await;
        if self.is_skipping || self.has_exited { text.len() } else { start }
    }

    /// Commits, and gives up the replies that remain. A last line with no end may have been cut short, as `host=web1`
    /// is of `host=web12`, so it is never stored.
    pub async fn finish(mut self, unfinished: &[u8]) -> Outbox {
        match self.command(split_command(unfinished).0).filter(|_| !self.is_skipping) {
            Some((_, _, Action::Add(_))) => self.ingest.refuse(0, "the connection ended before the line did".into()),
            Some(_) => self.carry_out(unfinished, 0, unfinished).await,
            None => {}
        }
        self.flush(unfinished).await;
        self.reply("").await;
        self.outbox
    }

    async fn carry_out(&mut self, text: &[u8], start: usize, line: &[u8]) {
        let daemon = self.daemon;
        let (word, arguments) = split_command(line);
        let Some((name, role, action)) = self.command(word) else {
            return self.fail(start, format!("unknown command: {}.  Try `help'.", quote(word)));
        };
        if let Some(denial) = self.caller.denial(role) {
            daemon.counters.count(if self.caller.user.is_some() {
                Event::TelnetForbidden
            } else {
                Event::TelnetUnauthorized
            });
            complain(daemon, self.caller.peer, &denial);
            return self.fail(start, format!("{name}: {denial}"));
        }
        if let Action::Add(form) = action {
            return self.ingest.command(form, arguments, start);
        }
        daemon.counters.count(Event::TelnetCommand);
        self.flush(text).await;
        let reply = match action {
            Action::Sync => "ok\n".to_owned(),
            Action::Auth => self.authenticate(&String::from_utf8_lossy(arguments)).await.to_owned(),
            Action::Stats => statistics::lines(daemon).await.join("\n") + "\n",
            Action::DropCaches => {
                daemon.db.drop_caches();
                "Caches dropped.\n".to_owned()
            }
            Action::Version => crate::version_text(),
            Action::Help => {
                let names: String = commands::served(daemon.settings()).map(|(name, ..)| format!("{name} ")).collect();
                format!("available commands: {names}\n")
            }
            Action::Stop => {
                daemon.stopping.cancel();
                "Cleaning up and exiting now.\n".to_owned()
            }
            Action::Exit | Action::Add(_) => String::new(),
        };
        // One guess a connection, since each takes a slow hash.
        let was_turned_away = action == Action::Auth && self.caller.user.is_none();
        self.has_exited = was_turned_away || matches!(action, Action::Exit | Action::Stop);
        self.reply(&reply).await;
    }

    /// Takes `token`, or `name password`.
    async fn authenticate(&mut self, arguments: &str) -> &'static str {
        let (user, text) =
            arguments.split_once(' ').map_or((None, arguments), |(user, text)| (Some(user.to_owned()), text));
        self.secret = Some(Secret { user, text: text.to_owned() });
        self.identify().await;
        if self.caller.user.is_some() {
            return "AUTH_SUCCESS\n";
        }
        self.daemon.counters.count(Event::TelnetUnauthorized);
        complain(self.daemon, self.caller.peer, "The credentials are not valid");
        "AUTH_FAIL\n"
    }

    async fn identify(&mut self) {
        self.caller = self.daemon.access.identify(self.caller.peer, self.secret.as_ref(), self.daemon.settings()).await;
        self.secret.take_if(|_| self.caller.user.is_none());
    }

    fn fail(&mut self, start: usize, error: String) {
        self.daemon.counters.count(Event::TelnetCommand);
        if self.errors.len() < MAX_ERRORS {
            self.errors.push((start, error));
        }
    }

    /// Hands the points so far to the store, and queues an error for each bad line of `text`.
    async fn flush(&mut self, text: &[u8]) {
        let outcome = self.flush_patiently().await;
        let counters = &self.daemon.counters;
        counters.add(Event::PointAdded, outcome.accepted);
        counters.add(Event::TelnetCommand, outcome.accepted + outcome.refused());
        self.has_uncommitted |= outcome.accepted > 0;
        // An `auth` line that is too long must not reach the log.
        let shown = |start| {
            Some(line_at(text, start)).filter(|line| split_command(line).0 != b"auth").map(quote).unwrap_or_default()
        };
        self.daemon.refusals.record(self.caller.peer, &outcome, shown);
        let mut errors = std::mem::take(&mut self.errors);
        errors.extend(outcome.refusals.iter().map(|refusal| {
            let command = quote(split_command(line_at(text, refusal.position)).0);
            (refusal.position, format!("{command}: {}", refusal.reason))
        }));
        errors.sort_by_key(|(start, _)| *start);
        errors.iter().for_each(|(_, error)| self.outbox.hold(error));
    }

    /// Telnet has no way to ask for points again. So while storage is full or away they are kept and nothing more is
    /// read, which leaves the rest in the sender's own queue.
    async fn flush_patiently(&mut self) -> Outcome {
        let mut has_told = false;
        loop {
            let error = match self.ingest.flush().await {
                Ok(outcome) => return outcome,
                Err(error) => error,
            };
            if !std::mem::replace(&mut has_told, true) {
                self.note_failure(&error);
                if self.daemon.settings().telnet_return_errors {
                    self.outbox.release(&failure_line(&error));
                }
            }
            let pause = self.daemon.stopping.run_until_cancelled(tokio::time::sleep(RETRY_PAUSE));
            if !matches!(error, Error::Unavailable(_)) || pause.await.is_none() {
                self.ingest.discard();
                (self.loss, self.has_uncommitted) = (Some(error), true);
                return Outcome::default();
            }
        }
    }

    /// Commits, then sends the held errors and `reply`. If any earlier point is in doubt, an error replaces `reply`.
    pub async fn reply(&mut self, reply: &str) {
        let committed = if std::mem::take(&mut self.has_uncommitted) { self.ingest.commit().await } else { Ok(()) };
        let mut doubt = None;
        if let Err(error) = committed {
            self.note_failure(&error);
            // Points that storage may yet take are asked about again. Others are lost.
            self.has_uncommitted = matches!(error, Error::Unavailable(_));
            self.loss = self.loss.take().or_else(|| Some(error.clone()).filter(|_| !self.has_uncommitted));
            doubt = Some(error).filter(|_| !reply.is_empty() || self.daemon.settings().telnet_return_errors);
        }
        let doubt = self.loss.take_if(|_| !reply.is_empty()).or(doubt).as_ref().map(failure_line);
        self.daemon.counters.add(Event::ReplyDropped, self.outbox.release(doubt.as_deref().unwrap_or(reply)));
    }

    fn note_failure(&self, error: &Error) {
        self.daemon.counters.count(Event::StorageFailed);
        complain(self.daemon, self.caller.peer, &error.to_string());
    }
}

fn failure_line(error: &Error) -> String {
    format!("put: storage error: {error}\n")
}
