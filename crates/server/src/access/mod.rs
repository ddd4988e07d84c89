//! Who is calling, and what they may do.

use std::fmt;
use std::net::SocketAddr;

/// What a route or telnet command asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing.
    Open,
    /// Any one of the roles below.
    Any,
    /// Leave to read points and metadata.
    Read,
    /// Leave to add points and to edit metadata.
    Write,
    /// Leave to do anything, such as deleting, renaming and stopping.
    Admin,
}

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Network(SocketAddr),
    /// The data directory's owner, through the Unix socket there.
    Owner,
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(address) => address.fmt(formatter),
            Self::Owner => formatter.write_str("admin socket"),
        }
    }
}
