//! Who is calling, and what they may do.

pub mod credentials;
mod tls;
mod watched;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use credentials::{Credentials, Secret};
use tidemark::Settings;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use watched::Watched;

use crate::StartError;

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

impl Role {
    /// The word for it in the credentials file and in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Any => "any",
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

/// The roles that a caller holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles(u8);

impl Roles {
    #[must_use]
    pub fn with(self, role: Role) -> Self {
        Self(self.0 | 1 << role as u8)
    }

    pub fn allow(self, needed: Role) -> bool {
        let holds = |role| self.with(role) == self;
        needed == Role::Open || holds(needed) || holds(Role::Admin) || (needed == Role::Any && self.0 != 0)
    }
}

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Network(SocketAddr),
    /// The data directory's owner, through the Unix socket there.
    Owner,
}

impl Peer {
    pub fn is_collector(self, settings: &Settings) -> bool {
        matches!(self, Self::Network(address) if settings.collector_networks.iter().any(|network| network.contains(&address.ip())))
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(address) => address.fmt(formatter),
            Self::Owner => formatter.write_str("admin socket"),
        }
    }
}

/// A peer, with what its credentials and its address allow.
#[derive(Clone, Debug)]
pub struct Caller {
    pub peer: Peer,
    /// Set if it gave valid credentials.
    pub user: Option<Arc<str>>,
    pub roles: Roles,
}

impl Caller {
    /// Why it may not act in a role, if it may not.
    pub fn denial(&self, needed: Role) -> Option<String> {
        (!self.roles.allow(needed)).then(|| match &self.user {
            Some(user) => format!("User '{user}' does not have the {} role", needed.name()),
            None => "Valid credentials are required".to_owned(),
        })
    }
}

/// The credentials and the certificate, as their files now have them.
pub struct Access {
    credentials: Option<Watched<Credentials>>,
    tls: Option<Watched<ServerConfig>>,
}

impl Access {
    pub fn load(settings: &Settings) -> Result<Self, StartError> {
        let credentials =
            settings.credentials_file.as_ref().map(|path| Watched::load(vec![path.clone()], Credentials::parse));
        let tls = match (&settings.tls_certificate, &settings.tls_key) {
            (Some(certificate), Some(key)) => {
                Some(Watched::load(vec![certificate.clone(), key.clone()], tls::configure))
            }
            (None, None) => None,
            _ => return Err(StartError("tsd.tls.certificate and tsd.tls.key must be set together".into())),
        };
        Ok(Self { credentials: credentials.transpose()?, tls: tls.transpose()? })
    }

    /// Takes up changes to the files for as long as it is polled.
    pub async fn watch(&self) {
        let credentials = futures::future::OptionFuture::from(self.credentials.as_ref().map(Watched::watch));
        tokio::join!(credentials, futures::future::OptionFuture::from(self.tls.as_ref().map(Watched::watch)));
    }

    pub fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.as_ref().map(|config| config.current().into())
    }

    pub fn needs_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    pub async fn identify(&self, peer: Peer, secret: Option<&Secret>, settings: &Settings) -> Caller {
        let Some(credentials) = self.credentials.as_ref().filter(|_| peer != Peer::Owner) else {
            return Caller { peer, user: None, roles: Roles::default().with(Role::Admin) };
        };
        let (user, roles) = match secret {
            Some(secret) => credentials.current().verify(secret).await.unzip(),
            None => (None, None),
        };
        let roles = roles.unwrap_or_default();
        Caller { peer, user, roles: if peer.is_collector(settings) { roles.with(Role::Write) } else { roles } }
    }
}
