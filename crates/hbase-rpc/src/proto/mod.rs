//! The protobuf messages that this client uses, with the fields that it uses.
//!
//! A field marked `required` is always written, even when it is zero, as HBase's proto2 readers demand.

mod admin;
mod block_actions;
mod data;
mod filter;
mod rpc;

pub(crate) use {admin::*, block_actions::*, data::*, filter::*, rpc::*};
