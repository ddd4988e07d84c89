//! One socket to one service of one server, shared by any number of calls.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::failure::{Attempt, Failure};
use crate::frame::{Reply, encode_request, framed, read_frame};
use crate::proto::{CellBlockMeta, ConnectionHeader, RequestHeader, UserInformation, VersionInfo};
use crate::statistics::ServerCounters;
use crate::{Authentication, Config, Error};

/// The call id of a reply that concerns the whole connection.
const CONNECTION_CALL_ID: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    Client,
    RegionAdmin,
    Master,
    Registry,
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::Client => "ClientService",
            Self::RegionAdmin => "AdminService",
            Self::Master => "MasterService",
            Self::Registry => "ClientMetaService",
        }
    }
}

/// A method and its arguments.
pub(crate) struct Call<'a, M> {
    pub method: &'static str,
    pub message: &'a M,
    pub cells: Bytes,
    /// Above zero, the server has handlers set aside for it.
    pub priority: u32,
}

impl<'a, M> Call<'a, M> {
    pub fn new(method: &'static str, message: &'a M) -> Self {
        Self { method, message, cells: Bytes::new(), priority: 0 }
    }
}

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

type Frame = bytes::buf::Chain<Bytes, Bytes>;

pub(crate) struct Connection {
    address: Arc<str>,
    rpc_timeout: Duration,
    /// Bounded by the limits on calls in flight.
    outbox: mpsc::UnboundedSender<Frame>,
    calls: Arc<Mutex<Calls>>,
    counters: Arc<ServerCounters>,
    task: AbortHandle,
}

#[derive(Default)]
struct Calls {
    last_id: u32,
    waiting: HashMap<u32, oneshot::Sender<Attempt<Reply>>>,
    /// Why the connection ended.
    ended: Option<Failure>,
}

impl Calls {
    fn end(&mut self, failure: Failure) {
        let failure = self.ended.get_or_insert(failure);
        for (_, caller) in self.waiting.drain() {
            let _ = caller.send(Err(failure.clone()));
        }
    }
}

impl Connection {
    pub async fn open(
        address: Arc<str>,
        service: Service,
        config: &Config,
        counters: Arc<ServerCounters>,
    ) -> Attempt<Self> {
        let socket = dial(&address, config.connect_timeout).await.map_err(|e| Failure::unreachable(&address, e))?;
        let transport = timeout(config.rpc_timeout, introduce(socket, &address, service, &config.authentication))
            .await
            .map_err(|_| Failure::unreachable(&address, "no answer to the login"))??;
        let (outbox, frames) = mpsc::unbounded_channel();
        let calls = Arc::new(Mutex::new(Calls::default()));
        let task = tokio::spawn(carry(transport, frames, address.clone(), calls.clone(), counters.clone()));
        Ok(Self { address, rpc_timeout: config.rpc_timeout, outbox, calls, counters, task: task.abort_handle() })
    }

    pub fn is_open(&self) -> bool {
        self.calls.lock().ended.is_none()
    }

    pub fn calls_in_flight(&self) -> usize {
        self.calls.lock().waiting.len()
    }

    /// Makes a call, and returns the reply's message and cell block.
    pub async fn call<R: Message + Default>(&self, call: Call<'_, impl Message>) -> Attempt<(R, Bytes)> {
        let method = call.method;
        match timeout(self.rpc_timeout, self.send(call)?).await {
            Ok(Ok(reply)) => reply?.decode(),
            Ok(Err(_)) => Err(Error::Closed.into()),
            Err(_) => {
                // Closing makes the server drop the call if it is still queued, so it cannot overtake its own retry.
                self.counters.timed_out.add(1);
                let cause = format!("no answer to {method} in {:?}", self.rpc_timeout);
                let failure = Failure::unreachable(&self.address, cause);
                self.task.abort();
                self.calls.lock().end(failure.clone());
                Err(failure)
            }
        }
    }

    /// Sends a call, whether or not anyone waits for its reply.
    pub fn send(&self, call: Call<'_, impl Message>) -> Attempt<oneshot::Receiver<Attempt<Reply>>> {
        let (caller, reply) = oneshot::channel();
        let call_id = {
            let mut calls = self.calls.lock();
            if let Some(failure) = &calls.ended {
                return Err(failure.clone());
            }
            // Java reads the id as signed, and gives negative ones other meanings.
            calls.last_id = calls.last_id % i32::MAX as u32 + 1;
            let id = calls.last_id;
            calls.waiting.insert(id, caller);
            id
        };
        let header = RequestHeader {
            call_id,
            method_name: call.method.into(),
            has_request: true,
            cell_block: (!call.cells.is_empty()).then_some(CellBlockMeta { length: call.cells.len() as u32 }),
            priority: call.priority,
            timeout_ms: self.rpc_timeout.as_millis().min(i32::MAX as u128) as u32,
        };
        let frame = encode_request(&header, call.message).chain(call.cells);
        self.counters.sent.add(1);
        self.counters.bytes_sent.add(frame.remaining());
        // If the connection has just ended, the caller is among those who are told.
        let _ = self.outbox.send(frame);
        Ok(reply)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) async fn dial(address: &str, patience: Duration) -> io::Result<TcpStream> {
    let socket = timeout(patience, TcpStream::connect(address)).await??;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// Logs in and names the service. A server that agrees says nothing.
async fn introduce(
    mut socket: TcpStream,
    address: &str,
    service: Service,
    authentication: &Authentication,
) -> Attempt<Box<dyn Transport>> {
    let lost = |error| Failure::unreachable(address, error);
    let (mut transport, user): (Box<dyn Transport>, _) = match authentication {
        Authentication::Simple { user } => {
            socket.write_all(b"HBas\x00\x50").await.map_err(lost)?;
            (Box::new(socket), Some(UserInformation { effective_user: user.clone() }))
        }
        #[cfg(feature = "kerberos")]
        Authentication::Kerberos(kerberos) => (crate::kerberos::log_in(socket, address, kerberos).await?, None),
        #[cfg(not(feature = "kerberos"))]
        Authentication::Kerberos(_) => {
            return Err(Error::Authentication("this build lacks the `kerberos` cargo feature".into()).into());
        }
    };
    let header = ConnectionHeader {
        user,
        service_name: service.name().into(),
        cell_block_codec_class: "org.apache.hadoop.hbase.codec.KeyValueCodec".into(),
        version: Some(VersionInfo { version: "2.6.0".into(), major: 2, minor: 6, ..Default::default() }),
    };
    transport.write_all(&framed(&header.encode_to_vec())).await.map_err(lost)?;
    Ok(transport)
}

/// Writes requests and hands out replies until the connection ends.
async fn carry(
    transport: Box<dyn Transport>,
    mut frames: mpsc::UnboundedReceiver<Frame>,
    address: Arc<str>,
    calls: Arc<Mutex<Calls>>,
    counters: Arc<ServerCounters>,
) {
    let (reader, mut writer) = tokio::io::split(transport);
    let write = async {
        while let Some(mut frame) = frames.recv().await
            && writer.write_all_buf(&mut frame).await.is_ok()
        {}
        // The reader will notice too, and may first find the server's reason.
        std::future::pending().await
    };
    let failure = tokio::select! {
        failure = deliver(reader, &address, &calls, &counters) => failure,
        never = write => never,
    };
    calls.lock().end(failure);
}

async fn deliver(
    reader: impl AsyncRead + Unpin,
    address: &str,
    calls: &Mutex<Calls>,
    counters: &ServerCounters,
) -> Failure {
    let mut reader = BufReader::new(reader);
    loop {
        let frame = match read_frame(&mut reader).await {
            Ok(frame) => frame,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Failure::unreachable(address, "the server closed the connection");
            }
            Err(error) => return Failure::unreachable(address, error),
        };
        counters.bytes_received.add(frame.len());
        let (header, reply) = match Reply::parse(frame) {
            Ok(parts) => parts,
            Err(failure) => return failure,
        };
        let exception = header.exception.inspect(|exception| counters.exceptions.add(&exception.class_name));
        let reply = match exception.as_ref().map(Failure::of_call) {
            Some(failure) if header.call_id == CONNECTION_CALL_ID => return refused_connection(address, failure),
            Some(failure) => Err(failure),
            None => Ok(reply),
        };
        let caller = calls.lock().waiting.remove(&header.call_id);
        match caller.map(|caller| caller.send(reply)) {
            Some(Ok(())) => {}
            Some(Err(_)) => counters.abandoned.add(1),
            None => counters.unknown.add(1),
        }
    }
}

fn refused_connection(address: &str, failure: Failure) -> Failure {
    match failure.error {
        Error::Refused { class, message } => Error::Authentication(format!("{address}: {class}: {message}")).into(),
        _ => Failure::unreachable(address, failure.cause()),
    }
}
