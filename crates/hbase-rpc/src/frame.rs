//! The bytes of a request and of a reply.
//!
//! ```text
//! u32 length of the rest | varint length, header | varint length, message | cell block
//! ```

use std::io;

use bytes::{BufMut, Bytes};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::failure::{Attempt, Failure};
use crate::proto::{MultiResponse, RequestHeader, ResponseHeader};
use crate::{Region, Row, batch, region_scan, zookeeper};

/// Far above any reply that a server's own limits allow, and far below what the text of another protocol reads as.
const MAX_REPLY_BYTES: usize = 512 << 20;

/// Everything of a request but its cell block, whose length is in the header.
pub(crate) fn encode_request(header: &RequestHeader, message: &impl Message) -> Bytes {
    let mut frame = Vec::with_capacity(128);
    frame.put_u32(0);
    // Neither can fail, because a vector grows.
    let _ = header.encode_length_delimited(&mut frame);
    let _ = message.encode_length_delimited(&mut frame);
    let length = (frame.len() - 4) as u32 + header.cell_block.as_ref().map_or(0, |block| block.length);
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame.into()
}

/// Reads a length and then that many bytes.
pub(crate) async fn read_frame(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Bytes> {
    let length = reader.read_u32().await? as usize;
    if length > MAX_REPLY_BYTES {
        return Err(io::Error::other("the reply is in another protocol"));
    }
    let mut frame = Vec::with_capacity(length);
    while frame.len() < length {
        let missing = length - frame.len();
        if reader.read_buf(&mut (&mut frame).limit(missing)).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(frame.into())
}

/// A length and then the bytes.
pub(crate) fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// A reply whose message is yet to be decoded.
pub(crate) struct Reply(Bytes);

impl Reply {
    /// A frame's header, and what follows it.
    pub fn parse(mut frame: Bytes) -> Attempt<(ResponseHeader, Self)> {
        Ok((ResponseHeader::decode_length_delimited(&mut frame)?, Self(frame)))
    }

    /// The message and the cell block.
    pub fn decode<M: Message + Default>(self) -> Attempt<(M, Bytes)> {
        let mut rest = &self.0[..];
        let message = M::decode_length_delimited(&mut rest)?;
        Ok((message, self.0.slice_ref(rest)))
    }
}

/// Runs every decoder of this crate on the bytes, and returns how many rows they found. For fuzzing.
#[doc(hidden)]
pub fn decode_untrusted(bytes: &[u8]) -> usize {
    #[cfg(feature = "kerberos")]
    crate::kerberos::decode_untrusted(bytes);
    let _ = (zookeeper::node_in_reply(bytes, ""), zookeeper::server_in_node(bytes));
    let Ok((header, Reply(body))) = Reply::parse(Bytes::copy_from_slice(bytes)) else { return 0 };
    let _ = header.exception.as_ref().map(Failure::of_call);
    let mut rows: Vec<Row> = Vec::new();
    if let Ok((response, block)) = Reply(body.clone()).decode() {
        rows.extend(region_scan::RowJoiner::default().join(&response, block).unwrap_or_default());
    }
    if let Ok((response, mut block)) = Reply(body).decode::<MultiResponse>() {
        for region in &response.regions {
            let results = batch::region_results(region, 0..3, &mut block).unwrap_or_default();
            rows.extend(results.into_iter().flatten().flatten());
        }
    }
    rows.iter().for_each(|row| drop(Region::from_meta(row)));
    rows.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cell;
    use crate::proto::ScanResponse;

    #[test]
    fn damaged_replies_never_panic() {
        let cell =
            Cell { row: b"t,,1", family: b"info", qualifier: b"regioninfo", timestamp: 1, value: b"PBUF\x08\x01" };
        let response =
            ScanResponse { cells_per_result: vec![1, 2], partial_per_result: vec![true, false], ..Default::default() };
        let mut reply = ResponseHeader { call_id: 1, ..Default::default() }.encode_length_delimited_to_vec();
        reply.extend(response.encode_length_delimited_to_vec());
        reply.extend(Row::from_iter([cell; 3]).0);
        assert_eq!(decode_untrusted(&reply), 1);

        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = reply[..random.usize(1..reply.len() * 2).min(reply.len())].to_vec();
            for _ in 0..random.usize(1..4) {
                let position = random.usize(..damaged.len());
                damaged[position] = random.u8(..);
            }
            decode_untrusted(&damaged);
        }
    }
}
