/// The result of a call to HBase.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, after every retry that could have helped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// HBase is away or overloaded. A change may or may not have been made.
    #[error("HBase is unavailable: {0}")]
    Unavailable(String),
    /// The table does not exist.
    #[error("HBase has no table '{0}'")]
    NoSuchTable(String),
    /// A table of that name exists already.
    #[error("HBase already has a table '{0}'")]
    TableExists(String),
    /// The request was not sent, because HBase could not accept it.
    #[error("{0}")]
    Invalid(String),
    /// HBase refused the request, and would do so again.
    #[error("HBase refused the request: {class}: {message}")]
    Refused {
        /// The Java exception's class, without its package.
        class: String,
        /// The first line of its message.
        message: String,
    },
    /// Client and server could not agree on who the client is.
    #[error("cannot authenticate to HBase: {0}")]
    Authentication(String),
    /// A reply made no sense.
    #[error("unexpected reply from HBase: {0}")]
    Protocol(String),
    /// The client has been closed.
    #[error("the HBase client is closed")]
    Closed,
}

impl Error {
    pub(crate) fn is_refusal(&self, exception: &str) -> bool {
        matches!(self, Self::Refused { class, .. } if class == exception)
    }
}
