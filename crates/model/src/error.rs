use crate::UidKind;

/// The result of a storage operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a storage operation failed. The variants tell a caller whose fault it was, and so whether to retry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The name has no UID.
    #[error("No such name for '{kind}': '{name}'")]
    NoSuchName {
        /// What the name was to stand for.
        kind: UidKind,
        /// The name as given.
        name: String,
    },
    /// The request can never succeed as it stands.
    #[error("{0}")]
    Invalid(String),
    /// The request needs more than a stated limit allows.
    #[error("{0}")]
    Limit(String),
    /// The work ran out of time, or its caller left.
    #[error("{0}")]
    Cancelled(String),
    /// Storage is away, full or overloaded. The same request may succeed later.
    #[error("{0}")]
    Unavailable(String),
    /// Stored bytes are not what was written. The text says where.
    #[error("{0}")]
    Corrupt(String),
}
