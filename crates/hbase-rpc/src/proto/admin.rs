//! The messages that describe and change a cluster: its servers, tables and regions.

use prost::Message;

use super::{BytesPair, RegionSpecifier};

#[derive(Clone, Message)]
pub struct ServerName {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(uint32, tag = "2")]
    pub port: u32,
    #[prost(uint64, tag = "3")]
    pub start_code: u64,
}

/// Several messages begin with a server: ZooKeeper's two nodes, the active master, and a live server's status.
#[derive(Clone, Message)]
pub struct Located {
    #[prost(message, optional, tag = "1")]
    pub server: Option<ServerName>,
}

#[derive(Clone, Message)]
pub struct MetaRegionLocations {
    #[prost(message, repeated, tag = "1")]
    pub locations: Vec<RegionLocation>,
}

#[derive(Clone, Message)]
pub struct RegionLocation {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionInfo>,
    #[prost(message, optional, tag = "2")]
    pub server: Option<ServerName>,
}

#[derive(Clone, Message)]
pub struct TableName {
    #[prost(bytes, required, tag = "1")]
    pub namespace: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub qualifier: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct RegionInfo {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub table: TableName,
    #[prost(bytes, tag = "3")]
    pub start_key: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub end_key: Vec<u8>,
    #[prost(bool, tag = "5")]
    pub offline: bool,
    #[prost(bool, tag = "6")]
    pub split: bool,
    #[prost(int32, tag = "7")]
    pub replica_id: i32,
}

#[derive(Clone, Message)]
pub struct TableSchema {
    #[prost(message, optional, tag = "1")]
    pub name: Option<TableName>,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilySchema>,
}

#[derive(Clone, Message)]
pub struct FamilySchema {
    #[prost(bytes, required, tag = "1")]
    pub name: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<BytesPair>,
}

#[derive(Clone, Message)]
pub struct CreateTableRequest {
    #[prost(message, required, tag = "1")]
    pub schema: TableSchema,
    #[prost(bytes, repeated, tag = "2")]
    pub split_keys: Vec<Vec<u8>>,
    #[prost(uint64, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, tag = "4")]
    pub nonce: u64,
}

/// Asks to describe, disable or delete a table.
#[derive(Clone, Message)]
pub struct TableRequest {
    #[prost(message, required, tag = "1")]
    pub name: TableName,
}

#[derive(Clone, Message)]
pub struct TableSchemas {
    #[prost(message, repeated, tag = "1")]
    pub schemas: Vec<TableSchema>,
}

#[derive(Clone, Message)]
pub struct SplitRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(bytes, tag = "2")]
    pub split_row: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, tag = "4")]
    pub nonce: u64,
}

#[derive(Clone, Message)]
pub struct MoveRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(message, optional, tag = "2")]
    pub destination: Option<ServerName>,
}

/// Both the master's answer to a slow request, and the question of how that request is getting on.
#[derive(Clone, Message)]
pub struct Procedure {
    #[prost(uint64, optional, tag = "1")]
    pub id: Option<u64>,
}

#[derive(Clone, Message)]
pub struct ProcedureResult {
    #[prost(int32, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "5")]
    pub exception: Option<ForeignException>,
}

#[derive(Clone, Message)]
pub struct ForeignException {
    #[prost(message, optional, tag = "2")]
    pub generic: Option<GenericException>,
}

#[derive(Clone, Message)]
pub struct GenericException {
    #[prost(string, tag = "1")]
    pub class_name: String,
    #[prost(string, tag = "2")]
    pub message: String,
}

#[derive(Clone, Message)]
pub struct ClusterStatusRequest {
    #[prost(int32, repeated, packed = "false", tag = "1")]
    pub options: Vec<i32>,
}

#[derive(Clone, Message)]
pub struct ClusterStatusResponse {
    #[prost(message, optional, tag = "1")]
    pub status: Option<ClusterStatus>,
}

#[derive(Clone, Message)]
pub struct ClusterStatus {
    #[prost(message, repeated, tag = "2")]
    pub live_servers: Vec<Located>,
}

#[derive(Clone, Message)]
pub struct FlushRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
}

#[derive(Clone, Message)]
pub struct CompactRegionRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(bool, tag = "2")]
    pub major: bool,
}

#[derive(Clone, Message)]
pub struct RegionInfoRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(bool, tag = "2")]
    pub with_compaction_state: bool,
}

#[derive(Clone, Message)]
pub struct RegionInfoResponse {
    #[prost(int32, tag = "2")]
    pub compaction_state: i32,
}

#[derive(Clone, Message)]
pub struct SetQuotaRequest {
    #[prost(message, optional, tag = "4")]
    pub table: Option<TableName>,
    #[prost(message, optional, tag = "7")]
    pub throttle: Option<Throttle>,
}

#[derive(Clone, Message)]
pub struct Throttle {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(message, optional, tag = "2")]
    pub quota: Option<TimedQuota>,
}

#[derive(Clone, Message)]
pub struct TimedQuota {
    #[prost(int32, required, tag = "1")]
    pub time_unit: i32,
    #[prost(uint64, tag = "2")]
    pub limit: u64,
}

impl ServerName {
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl TableName {
    /// Reads `table` or `namespace:table`.
    pub fn parse(name: &str) -> Self {
        let (namespace, qualifier) = name.split_once(':').unwrap_or(("default", name));
        Self { namespace: namespace.into(), qualifier: qualifier.into() }
    }
}
