//! Reads one node of ZooKeeper in a session of its own. That is all a client of HBase needs, and it is rare, so no
//! session is kept alive.

use std::io;

use bytes::{Buf, BufMut};
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::frame::{framed, read_frame};
use crate::proto::{Located, ServerName};

const GET_DATA: i32 = 4;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
const SESSION_TIMEOUT_MS: i32 = 10_000;

/// The content of a node, or `None` if there is no such node.
pub(crate) async fn read_node(mut socket: TcpStream, path: &str) -> io::Result<Option<Vec<u8>>> {
    let mut connect = Vec::new();
    connect.put_i32(0); // protocol version
    connect.put_i64(0); // last transaction seen
    connect.put_i32(SESSION_TIMEOUT_MS);
    connect.put_i64(0); // no earlier session,
    connect.extend(framed(&[0; 16])); // and so no password
    connect.put_u8(0); // a server that has lost its quorum will not do
    socket.write_all(&framed(&connect)).await?;
    read_frame(&mut socket).await?;

    let request = |id: i32, operation: i32, body: &[u8]| {
        framed(&[&id.to_be_bytes()[..], &operation.to_be_bytes(), body].concat())
    };
    let unwatched_path = [framed(path.as_bytes()), vec![0]].concat();
    socket.write_all(&[request(1, GET_DATA, &unwatched_path), request(2, CLOSE_SESSION, &[])].concat()).await?;
    let reply = read_frame(&mut socket).await?;
    // The answer is here already. Waiting only spares ZooKeeper a warning about a client that left early.
    let _ = read_frame(&mut socket).await;
    node_in_reply(&reply, path)
}

pub(crate) fn node_in_reply(mut reply: &[u8], path: &str) -> io::Result<Option<Vec<u8>>> {
    let (_id, _transaction) = (reply.try_get_i32()?, reply.try_get_i64()?);
    match reply.try_get_i32()? {
        0 => {
            let length = reply.try_get_i32()?.max(0) as usize;
            Ok(Some(reply.get(..length).ok_or(io::ErrorKind::UnexpectedEof)?.to_vec()))
        }
        NO_NODE => Ok(None),
        code => Err(io::Error::other(format!("error {code} on reading {path}"))),
    }
}

/// The server that one of HBase's nodes names: `0xFF`, a length and the writer's id, `PBUF`, and a message.
pub(crate) fn server_in_node(node: &[u8]) -> Option<ServerName> {
    let (id_length, rest) = node.strip_prefix(&[0xFF])?.split_first_chunk()?;
    let message = rest.get(u32::from_be_bytes(*id_length) as usize..)?.strip_prefix(b"PBUF")?;
    Located::decode(message).ok()?.server
}
