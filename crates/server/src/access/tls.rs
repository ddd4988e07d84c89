//! The server's side of TLS.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// `files` holds the certificate chain and then its key, both in PEM.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and builds in seconds")]
pub(super) fn configure(files: &[Vec<u8>]) -> Result<ServerConfig, String> {
    let chain =
        CertificateDer::pem_slice_iter(&files[0]).collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or("the first holds no certificate in PEM form")?;
    let key = PrivateKeyDer::from_pem_slice(&files[1])
        .map_err(|_| "the second holds no unencrypted private key in PEM form")?;
    ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| error.to_string())
}
