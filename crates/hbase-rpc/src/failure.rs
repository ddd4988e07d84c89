//! What went wrong with one attempt, and what to do about it.

use std::fmt::Display;
use std::time::Duration;

use crate::Error;
use crate::proto::{ExceptionResponse, NameBytesPair};

/// The result of one attempt.
pub(crate) type Attempt<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub reaction: Reaction,
    /// What to report if the attempt turns out to be the last.
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reaction {
    /// The region may be elsewhere now.
    Relocate,
    /// All of the server's regions may be elsewhere now.
    LeaveServer,
    /// The server is the right one, but needs a rest of at least this long.
    Wait(Duration),
    /// Nothing is wrong: the server has cut its reply short, or forgotten a scanner.
    Resend,
    /// The request was too large.
    Shrink,
    /// Another attempt would fail in the same way.
    Fail,
}

impl Failure {
    pub fn new(reaction: Reaction, cause: impl Display) -> Self {
        Self { reaction, error: Error::Unavailable(cause.to_string()) }
    }

    /// A connection could not be made, or has ended.
    pub fn unreachable(address: &str, cause: impl Display) -> Self {
        Self::new(Reaction::LeaveServer, format_args!("{address}: {cause}"))
    }

    pub fn protocol(cause: impl Display) -> Self {
        Error::Protocol(cause.to_string()).into()
    }

    /// An exception that ended a whole call.
    pub fn of_call(exception: &ExceptionResponse) -> Self {
        let unknown = match exception {
            ExceptionResponse { server_overloaded: true, .. } => Reaction::Wait(Duration::ZERO),
            ExceptionResponse { do_not_retry: true, .. } => Reaction::Fail,
            _ => Reaction::Relocate,
        };
        Self::of_exception(&exception.class_name, &exception.stack_trace, unknown)
    }

    /// An exception inside a reply to a batch. These do not say whether a retry could help.
    pub fn of_action(exception: &NameBytesPair) -> Self {
        let first_line = exception.value.split(|&byte| byte == b'\n').next().unwrap_or_default();
        Self::of_exception(&exception.name, &String::from_utf8_lossy(first_line), Reaction::Relocate)
    }

    /// `unknown` is the reaction to a class that is not listed here.
    pub fn of_exception(class_name: &str, stack_trace: &str, unknown: Reaction) -> Self {
        let class = simple_name(class_name);
        let first_line = stack_trace.lines().next().unwrap_or_default();
        let message = first_line.trim_start_matches(&format!("{class_name}: ")).to_owned();
        let reaction = match class {
            "NotServingRegionException"
            | "RegionMovedException"
            | "RegionOpeningException"
            | "RegionInRecoveryException"
            | "WrongRegionException"
            | "DamagedWALException"
            | "DroppedSnapshotException" => Reaction::Relocate,
            "FailedSanityCheckException" if message.contains("row out of range") => Reaction::Relocate,
            "ServerNotRunningYetException"
            | "RegionServerStoppedException"
            | "RegionServerAbortedException"
            | "PleaseHoldException"
            | "MasterNotRunningException"
            | "MasterStoppedException" => Reaction::LeaveServer,
            "RegionTooBusyException" | "CallQueueTooBigException" | "CallDroppedException" | "TimeoutIOException" => {
                Reaction::Wait(Duration::ZERO)
            }
            "RpcThrottlingException" | "ThrottlingException" => Reaction::Wait(throttle_wait(&message)),
            "MultiActionResultTooLarge"
            | "RetryImmediatelyException"
            | "UnknownScannerException"
            | "ScannerResetException"
            | "OutOfOrderScannerNextException"
            | "LeaseException" => Reaction::Resend,
            "RequestTooBigException" => Reaction::Shrink,
            "IOException" if message.contains("Rejecting large batch") => Reaction::Shrink,
            "DoNotRetryIOException"
            | "AccessDeniedException"
            | "ConstraintException"
            | "FailedSanityCheckException"
            | "IllegalArgumentException"
            | "NoSuchColumnFamilyException"
            | "OperationConflictException"
            | "QuotaExceededException"
            | "RowTooBigException"
            | "SpaceLimitingException"
            | "WrongRowIOException" => Reaction::Fail,
            _ => unknown,
        };
        match reaction {
            Reaction::Fail | Reaction::Shrink => {
                Self { reaction, error: Error::Refused { class: class.to_owned(), message } }
            }
            _ => Self::new(reaction, format_args!("{class}: {message}")),
        }
    }

    /// The cause, for use inside another message.
    pub fn cause(&self) -> String {
        match &self.error {
            Error::Unavailable(cause) => cause.clone(),
            other => other.to_string(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reaction: Reaction::Fail, error }
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Self::protocol(error)
    }
}

/// A class's name without its package, which differs between HBase releases.
pub(crate) fn simple_name(class_name: &str) -> &str {
    class_name.rsplit(['.', '$']).next().unwrap_or_default()
}

/// The wait that a message such as `number of requests exceeded - wait 1mins, 30sec, 0ms` asks for, up to a minute.
fn throttle_wait(message: &str) -> Duration {
    let Some((_, wait)) = message.rsplit_once(" - wait ") else { return Duration::ZERO };
    let millis = |part: &str| {
        let (number, unit) = part.split_at(part.find(char::is_alphabetic)?);
        let unit_ms = [("ms", 1.0), ("sec", 1e3), ("min", 6e4), ("hr", 3.6e6)];
        Some(number.trim().parse::<f64>().ok()? * unit_ms.iter().find(|(name, _)| unit.starts_with(name))?.1)
    };
    Duration::from_millis((wait.split(',').filter_map(millis).sum::<f64>() as u64).min(60_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttled_call_waits_as_long_as_it_is_told() {
        for (wait, millis) in [("30sec, 0ms", 30_000), ("6ms", 6), ("0.5sec", 500), ("2hrs, 0ms", 60_000), ("?", 0)] {
            let text = format!("a.RpcThrottlingException: number of requests exceeded - wait {wait}\n\tat a.b");
            let failure = Failure::of_exception("a.RpcThrottlingException", &text, Reaction::Fail);
            assert_eq!(failure.reaction, Reaction::Wait(Duration::from_millis(millis)), "{wait}");
        }
    }

    #[test]
    fn the_servers_advice_counts_only_for_unknown_classes() {
        let reaction = |class_name: &str, do_not_retry| {
            let exception = ExceptionResponse { class_name: class_name.into(), do_not_retry, ..Default::default() };
            Failure::of_call(&exception).reaction
        };
        assert_eq!(reaction("a.UnknownScannerException", true), Reaction::Resend);
        assert_eq!(reaction("a.NovelException", true), Reaction::Fail);
        assert_eq!(reaction("a.NovelException", false), Reaction::Relocate);
    }
}
