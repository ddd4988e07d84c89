//! Why a point was not stored.

use std::borrow::Cow;
use std::fmt;

use tidemark_model::Error;

/// How many refusals of one flush are kept in full. The rest are only counted.
const MAX_KEPT: usize = 10_000;
/// How much of a sender's text a message repeats.
const MAX_QUOTED_BYTES: usize = 200;

/// The kinds of refusal, which senders and statistics tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Something is missing or malformed, or the settings do not allow it.
    IllegalArgument,
    /// The value or the timestamp is not a number.
    InvalidValue,
    /// A name has no UID, and the settings do not let a point bring one.
    UnknownName,
    /// No rollup has that interval.
    NoSuchRollup,
    /// The point is of a new series, and there is no room for more.
    Limit,
}

impl Cause {
    /// Every cause, in the order of `cause as usize`.
    pub const ALL: [Self; 5] =
        [Self::IllegalArgument, Self::InvalidValue, Self::UnknownName, Self::NoSuchRollup, Self::Limit];

    fn prefix(self) -> &'static str {
        match self {
            Self::IllegalArgument => "illegal argument",
            Self::InvalidValue => "invalid value",
            Self::UnknownName => "unknown metric",
            Self::NoSuchRollup => "No such rollup",
            Self::Limit => "over a limit",
        }
    }
}

/// What is wrong with a point. It prints as OpenTSDB's telnet error does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// Its kind.
    pub cause: Cause,
    /// The particulars.
    pub message: String,
}

impl Reason {
    pub(super) fn illegal(message: impl Into<String>) -> Self {
        Self { cause: Cause::IllegalArgument, message: message.into() }
    }

    pub(super) fn invalid_value(message: impl Into<String>) -> Self {
        Self { cause: Cause::InvalidValue, message: message.into() }
    }
}

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::NoSuchName { .. } => Cause::UnknownName,
            Error::Limit(_) => Cause::Limit,
            _ => Cause::IllegalArgument,
        };
        Self { cause, message: error.to_string() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.cause.prefix(), self.message)
    }
}

impl std::error::Error for Reason {}

/// A point that was not stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Which one, in the terms of the call that added it: a line number, a byte offset or a count.
    pub position: usize,
    /// Why.
    pub reason: Reason,
}

/// What became of the points of one flush.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// How many the store took.
    pub accepted: usize,
    /// Up to 10,000 of the others, in order of position.
    pub refusals: Vec<Refusal>,
    refused_by_cause: [usize; Cause::ALL.len()],
}

impl Outcome {
    /// How many were refused.
    pub fn refused(&self) -> usize {
        self.refused_by_cause.iter().sum()
    }

    /// How many were refused for one cause.
    pub fn refused_for(&self, cause: Cause) -> usize {
        self.refused_by_cause[cause as usize]
    }

    #[cold]
    pub(super) fn refuse(&mut self, position: usize, reason: Reason) {
        self.refused_by_cause[reason.cause as usize] += 1;
        if self.refusals.len() < MAX_KEPT {
            self.refusals.push(Refusal { position, reason });
        }
    }
}

/// A sender's text as a message may repeat it: cut short, and with control characters spelled out.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let start = String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_BYTES)]);
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start = if start.contains(char::is_control) { Cow::Owned(start.chars().map(spell).collect()) } else { start };
    if text.len() > MAX_QUOTED_BYTES { start + "..." } else { start }.into_owned()
}
