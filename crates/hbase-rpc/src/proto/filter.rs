//! Filters and comparators, which travel as a Java class name and that class's own message.

use prost::Message;

/// A comparator has the same two fields.
#[derive(Clone, Message)]
pub struct Filter {
    #[prost(string, required, tag = "1")]
    pub class_name: String,
    #[prost(bytes, required, tag = "2")]
    pub serialized: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct FilterList {
    #[prost(int32, required, tag = "1")]
    pub operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub filters: Vec<Filter>,
}

#[derive(Clone, Message)]
pub struct RowFilter {
    #[prost(message, required, tag = "1")]
    pub compare: CompareFilter,
}

#[derive(Clone, Message)]
pub struct CompareFilter {
    #[prost(int32, required, tag = "1")]
    pub operator: i32,
    #[prost(message, required, tag = "2")]
    pub comparator: Filter,
}

#[derive(Clone, Message)]
pub struct RegexStringComparator {
    #[prost(string, required, tag = "1")]
    pub pattern: String,
    #[prost(int32, required, tag = "2")]
    pub flags: i32,
    #[prost(string, required, tag = "3")]
    pub charset: String,
}

#[derive(Clone, Message)]
pub struct BinaryComparator {
    #[prost(message, required, tag = "1")]
    pub comparable: Comparable,
}

#[derive(Clone, Message)]
pub struct Comparable {
    #[prost(bytes, required, tag = "1")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct FuzzyRowFilter {
    #[prost(message, repeated, tag = "1")]
    pub keys_and_masks: Vec<BytesPair>,
}

#[derive(Clone, Message)]
pub struct BytesPair {
    #[prost(bytes, required, tag = "1")]
    pub first: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub second: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct MultiRowRangeFilter {
    #[prost(message, repeated, tag = "1")]
    pub ranges: Vec<RowRange>,
}

#[derive(Clone, Message)]
pub struct RowRange {
    #[prost(bytes, required, tag = "1")]
    pub start: Vec<u8>,
    #[prost(bool, required, tag = "2")]
    pub start_inclusive: bool,
    #[prost(bytes, required, tag = "3")]
    pub stop: Vec<u8>,
    #[prost(bool, required, tag = "4")]
    pub stop_inclusive: bool,
}

#[derive(Clone, Message)]
pub struct MultipleColumnPrefixFilter {
    #[prost(bytes, repeated, tag = "1")]
    pub prefixes: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct KeyOnlyFilter {
    #[prost(bool, required, tag = "1")]
    pub length_as_value: bool,
}

/// The comparison operator that tests for a match.
pub const EQUAL: i32 = 2;

impl Filter {
    pub fn new(class: &str, message: &impl Message) -> Self {
        Self { class_name: format!("org.apache.hadoop.hbase.filter.{class}"), serialized: message.encode_to_vec() }
    }
}
