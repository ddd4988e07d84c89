//! What opens a connection and frames each call.

use prost::Message;

#[derive(Clone, Message)]
pub struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub user: Option<UserInformation>,
    #[prost(string, tag = "2")]
    pub service_name: String,
    #[prost(string, tag = "3")]
    pub cell_block_codec_class: String,
    #[prost(message, optional, tag = "5")]
    pub version: Option<VersionInfo>,
}

#[derive(Clone, Message)]
pub struct UserInformation {
    #[prost(string, required, tag = "1")]
    pub effective_user: String,
}

/// Its presence tells a server that the client can take cell blocks and cut-off replies.
#[derive(Clone, Message)]
pub struct VersionInfo {
    #[prost(string, required, tag = "1")]
    pub version: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub user: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub source_checksum: String,
    #[prost(uint32, tag = "7")]
    pub major: u32,
    #[prost(uint32, tag = "8")]
    pub minor: u32,
}

#[derive(Clone, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(string, tag = "3")]
    pub method_name: String,
    #[prost(bool, tag = "4")]
    pub has_request: bool,
    #[prost(message, optional, tag = "5")]
    pub cell_block: Option<CellBlockMeta>,
    #[prost(uint32, tag = "6")]
    pub priority: u32,
    #[prost(uint32, tag = "7")]
    pub timeout_ms: u32,
}

#[derive(Clone, Message)]
pub struct ResponseHeader {
    #[prost(uint32, tag = "1")]
    pub call_id: u32,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<ExceptionResponse>,
    #[prost(message, optional, tag = "3")]
    pub cell_block: Option<CellBlockMeta>,
}

#[derive(Clone, Message)]
pub struct CellBlockMeta {
    #[prost(uint32, tag = "1")]
    pub length: u32,
}

#[derive(Clone, Message)]
pub struct ExceptionResponse {
    #[prost(string, tag = "1")]
    pub class_name: String,
    #[prost(string, tag = "2")]
    pub stack_trace: String,
    #[prost(bool, tag = "5")]
    pub do_not_retry: bool,
    #[prost(bool, tag = "6")]
    pub server_overloaded: bool,
}

#[derive(Clone, Message)]
pub struct NameBytesPair {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Empty {}
