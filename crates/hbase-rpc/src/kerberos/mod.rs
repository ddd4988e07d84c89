//! SASL's GSSAPI mechanism (RFC 4752), as HBase frames it.

mod credentials;

use std::io;

use bytes::Bytes;
use futures::FutureExt;
use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;

use crate::connection::Transport;
use crate::failure::{Attempt, Failure};
use crate::frame::{framed, read_frame};
use crate::{Error, Kerberos, Protection};

/// Sent in place of a token's length by a server that does not use Kerberos.
const SWITCH_TO_SIMPLE: i32 = -88;
const MAX_TOKEN_BYTES: usize = 1 << 16;
/// More than wrapping adds to a message.
const WRAPPING_BYTES: usize = 256;

enum Problem {
    Network(io::Error),
    Login(String),
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Network(error)
    }
}

impl From<libgssapi::error::Error> for Problem {
    fn from(error: libgssapi::error::Error) -> Self {
        Self::Login(error.to_string())
    }
}

/// Logs in, and returns a stream that protects what passes through it as was agreed.
pub(crate) async fn log_in(socket: TcpStream, address: &str, kerberos: &Kerberos) -> Attempt<Box<dyn Transport>> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let service = kerberos.service_principal.replace("_HOST", &host.to_lowercase());
    negotiate(socket, service.clone(), kerberos.clone()).await.map_err(|problem| match problem {
        Problem::Network(error) => Failure::unreachable(address, error),
        Problem::Login(cause) => Error::Authentication(format!("{service} at {address}: {cause}")).into(),
    })
}

async fn negotiate(mut socket: TcpStream, service: String, kerberos: Kerberos) -> Result<Box<dyn Transport>, Problem> {
    let least = kerberos.protection;
    let first_step = tokio::task::spawn_blocking(move || begin(&service, &kerberos));
    let (mut context, ticket) = first_step.await.map_err(io::Error::other)??;
    socket.write_all(&[b"HBas\x00\x51", &framed(&ticket)[..]].concat()).await?;

    let proof = read_token(&mut socket).await?;
    let answer = context.step(Some(&proof), None)?.map(|token| token.to_vec()).unwrap_or_default();
    if !context.is_complete() {
        return Err(Problem::Login("the server did not prove who it is".into()));
    }
    socket.write_all(&framed(&answer)).await?;

    let offer = read_token(&mut socket).await?;
    let (protection, server_limit) = choose(&context.unwrap(&offer)?, least).map_err(Problem::Login)?;
    let mut choice = (MAX_TOKEN_BYTES as u32).to_be_bytes();
    choice[0] = layer_bit(protection);
    let choice = framed(&context.wrap(false, &choice)?);
    socket.write_all(&choice).await?;

    if protection == Protection::Authentication {
        return Ok(Box::new(socket));
    }
    let (plain, transport) = tokio::io::duplex(4 * MAX_TOKEN_BYTES);
    tokio::spawn(protect(socket, plain, context, protection, server_limit));
    Ok(Box::new(transport))
}

/// Makes the first token. It blocks while the KDC is asked for tickets.
fn begin(service: &str, kerberos: &Kerberos) -> Result<(ClientCtx, Vec<u8>), Problem> {
    // Connections share a ticket cache, which two logins at once would each start afresh.
    static ONE_LOGIN_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_LOGIN_AT_A_TIME.lock();
    let credentials = credentials::acquire(kerberos).map_err(Problem::Login)?;
    let service = Name::new(service.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL))?;
    let flags = CtxFlags::GSS_C_MUTUAL_FLAG
        | CtxFlags::GSS_C_SEQUENCE_FLAG
        | CtxFlags::GSS_C_INTEG_FLAG
        | CtxFlags::GSS_C_CONF_FLAG;
    let mut context = ClientCtx::new(Some(credentials), service, flags, Some(GSS_MECH_KRB5));
    let ticket = context.step(None, None)?.map(|token| token.to_vec()).unwrap_or_default();
    Ok((context, ticket))
}

async fn read_token(socket: &mut (impl AsyncRead + Unpin)) -> Result<Bytes, Problem> {
    if socket.read_i32().await? != 0 {
        let (class, message) = (read_frame(socket).await?, read_frame(socket).await?);
        return Err(Problem::Login(format!("{}: {}", class.escape_ascii(), message.escape_ascii())));
    }
    match socket.read_i32().await? {
        SWITCH_TO_SIMPLE => Err(Problem::Login("the server does not use Kerberos".into())),
        length => Ok(read_frame(&mut length.to_be_bytes().chain(socket)).await?),
    }
}

fn layer_bit(protection: Protection) -> u8 {
    1 << protection as u8
}

/// Picks the cheapest level on offer that is good enough, and reads the longest token that the server takes.
fn choose(offer: &[u8], least: Protection) -> Result<(Protection, usize), String> {
    let &[layers, high, middle, low] = offer else { return Err("the server's offer is malformed".into()) };
    let levels = [Protection::Authentication, Protection::Integrity, Protection::Privacy];
    let chosen = levels.into_iter().find(|&level| level >= least && layers & layer_bit(level) != 0);
    let chosen = chosen.ok_or_else(|| format!("the server's hbase.rpc.protection is below {least:?}"))?;
    Ok((chosen, u32::from_be_bytes([0, high, middle, low]) as usize))
}

/// Reads the bytes as a server's offer, for fuzzing.
pub(crate) fn decode_untrusted(mut bytes: &[u8]) {
    if let Some(Ok(offer)) = read_token(&mut bytes).now_or_never() {
        let _ = choose(&offer, Protection::Integrity);
    }
}

/// Wraps what is sent and unwraps what is received, until either side closes.
async fn protect(socket: TcpStream, plain: DuplexStream, context: ClientCtx, protection: Protection, limit: usize) {
    let context = Mutex::new(context);
    let (from_server, mut to_server) = socket.into_split();
    let (mut from_client, mut to_client) = tokio::io::split(plain);
    let send = async {
        let mut message = vec![0; limit.clamp(2 * WRAPPING_BYTES, MAX_TOKEN_BYTES) - WRAPPING_BYTES];
        loop {
            let length = from_client.read(&mut message).await?;
            if length == 0 {
                return Ok::<_, Problem>(());
            }
            let token = framed(&context.lock().wrap(protection == Protection::Privacy, &message[..length])?);
            to_server.write_all(&token).await?;
        }
    };
    let receive = async {
        let mut from_server = BufReader::new(from_server);
        loop {
            let token = read_frame(&mut from_server).await?;
            let message = context.lock().unwrap(&token)?;
            to_client.write_all(&message).await?;
        }
    };
    let ended = tokio::select! { ended = send => ended, ended = receive => ended };
    if let Err(Problem::Login(cause)) = ended {
        tracing::warn!(cause, "a protected connection to HBase failed its check, and was closed");
    }
}

#[cfg(test)]
mod tests {
    use super::Protection::{Authentication, Integrity, Privacy};
    use super::choose;

    #[test]
    fn protection_never_falls_below_what_was_asked_for() {
        assert_eq!(choose(&[0b111, 1, 0, 0], Authentication), Ok((Authentication, 65_536)));
        assert_eq!(choose(&[0b111, 1, 0, 0], Integrity), Ok((Integrity, 65_536)));
        assert_eq!(choose(&[0b100, 0, 4, 0], Authentication), Ok((Privacy, 1_024)));
        assert!(choose(&[0b011, 1, 0, 0], Privacy).is_err());
        assert!(choose(&[0b111], Authentication).is_err());
    }
}
