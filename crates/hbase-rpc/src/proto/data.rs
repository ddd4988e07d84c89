//! The messages of `ClientService`, which reads and writes rows.

use prost::Message;

use super::{Filter, NameBytesPair};

#[derive(Clone, Message)]
pub struct RegionSpecifier {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes, required, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Column {
    #[prost(bytes, required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(bytes, repeated, tag = "2")]
    pub qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct Get {
    #[prost(bytes, required, tag = "1")]
    pub row: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<Column>,
    #[prost(message, optional, tag = "4")]
    pub filter: Option<Filter>,
}

#[derive(Clone, Message)]
pub struct Mutation {
    #[prost(bytes, tag = "1")]
    pub row: Vec<u8>,
    #[prost(int32, required, tag = "2")]
    pub kind: i32,
    #[prost(message, repeated, tag = "3")]
    pub columns: Vec<ColumnValue>,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<NameBytesPair>,
    #[prost(int32, tag = "8")]
    pub cells_in_block: i32,
    #[prost(uint64, tag = "9")]
    pub nonce: u64,
}

#[derive(Clone, Message)]
pub struct ColumnValue {
    #[prost(bytes, required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<QualifierValue>,
}

#[derive(Clone, Message)]
pub struct QualifierValue {
    #[prost(bytes, required, tag = "1")]
    pub qualifier: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Condition {
    #[prost(bytes, required, tag = "1")]
    pub row: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub family: Vec<u8>,
    #[prost(bytes, required, tag = "3")]
    pub qualifier: Vec<u8>,
    #[prost(int32, required, tag = "4")]
    pub operator: i32,
    #[prost(message, required, tag = "5")]
    pub comparator: Filter,
}

#[derive(Clone, Message)]
pub struct MutateRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(message, optional, tag = "2")]
    pub mutation: Option<Mutation>,
    #[prost(message, optional, tag = "3")]
    pub condition: Option<Condition>,
}

#[derive(Clone, Message)]
pub struct MutateResponse {
    #[prost(bool, tag = "2")]
    pub processed: bool,
}

#[derive(Clone, Message)]
pub struct MultiRequest {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionAction>,
    #[prost(uint64, tag = "2")]
    pub nonce_group: u64,
}

#[derive(Clone, Message)]
pub struct RegionAction {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(message, repeated, tag = "3")]
    pub actions: Vec<Action>,
    #[prost(message, optional, tag = "4")]
    pub condition: Option<Condition>,
}

#[derive(Clone, Message)]
pub struct Action {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub mutation: Option<Mutation>,
    #[prost(message, optional, boxed, tag = "3")]
    pub get: Option<Box<Get>>,
}

/// A [`MultiRequest`] whose [`RegionAction`]s are encoded already.
#[derive(Clone, Message)]
pub struct EncodedMultiRequest {
    #[prost(bytes, repeated, tag = "1")]
    pub regions: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionActionResult>,
}

#[derive(Clone, Message)]
pub struct RegionActionResult {
    #[prost(message, repeated, tag = "1")]
    pub actions: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<NameBytesPair>,
    #[prost(bool, optional, tag = "3")]
    pub processed: Option<bool>,
}

#[derive(Clone, Message)]
pub struct ActionResult {
    #[prost(uint32, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub result: Option<RowResult>,
    #[prost(message, optional, boxed, tag = "3")]
    pub exception: Option<Box<NameBytesPair>>,
}

#[derive(Clone, Message)]
pub struct RowResult {
    #[prost(message, repeated, tag = "1")]
    pub cells: Vec<Cell>,
    #[prost(int32, tag = "2")]
    pub cells_in_block: i32,
    #[prost(bool, tag = "5")]
    pub partial: bool,
}

#[derive(Clone, Message)]
pub struct Cell {
    #[prost(bytes, tag = "1")]
    pub row: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub family: Vec<u8>,
    #[prost(bytes, tag = "3")]
    pub qualifier: Vec<u8>,
    #[prost(uint64, tag = "4")]
    pub timestamp: u64,
    #[prost(bytes, tag = "6")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TimeRange {
    #[prost(uint64, required, tag = "1")]
    pub from: u64,
    #[prost(uint64, required, tag = "2")]
    pub to: u64,
}

#[derive(Clone, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    #[prost(bytes, tag = "3")]
    pub start_row: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub stop_row: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub filter: Option<Filter>,
    #[prost(message, optional, tag = "6")]
    pub time_range: Option<TimeRange>,
    #[prost(bool, required, tag = "8")]
    pub cache_blocks: bool,
    #[prost(uint64, tag = "10")]
    pub max_result_size: u64,
    #[prost(bool, tag = "15")]
    pub reversed: bool,
    #[prost(int32, tag = "23")]
    pub read_type: i32,
}

#[derive(Clone, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub scanner_id: Option<u64>,
    #[prost(uint32, required, tag = "4")]
    pub number_of_rows: u32,
    #[prost(bool, tag = "5")]
    pub close_scanner: bool,
    #[prost(uint64, optional, tag = "6")]
    pub next_call_seq: Option<u64>,
    #[prost(bool, tag = "7")]
    pub handles_partials: bool,
    #[prost(bool, tag = "8")]
    pub handles_heartbeats: bool,
    #[prost(bool, tag = "9")]
    pub track_metrics: bool,
    #[prost(uint32, tag = "11")]
    pub limit_of_rows: u32,
}

#[derive(Clone, Message)]
pub struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = "1")]
    pub cells_per_result: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub scanner_id: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub more_results: Option<bool>,
    #[prost(message, repeated, tag = "5")]
    pub results: Vec<RowResult>,
    #[prost(bool, repeated, packed = "false", tag = "7")]
    pub partial_per_result: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub more_results_in_region: Option<bool>,
    #[prost(message, optional, tag = "10")]
    pub metrics: Option<ScanMetrics>,
}

#[derive(Clone, Message)]
pub struct ScanMetrics {
    #[prost(message, repeated, tag = "1")]
    pub counters: Vec<Counter>,
}

#[derive(Clone, Message)]
pub struct Counter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, tag = "2")]
    pub value: i64,
}

impl RegionSpecifier {
    pub fn by_name(name: &[u8]) -> Self {
        Self { kind: 1, value: name.to_vec() }
    }

    pub fn by_hash(hash: &[u8]) -> Self {
        Self { kind: 2, value: hash.to_vec() }
    }
}

/// The values of [`Mutation::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MutationKind {
    Append = 0,
    Increment = 1,
    Put = 2,
    Delete = 3,
}
