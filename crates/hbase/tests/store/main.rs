//! The store against a real HBase. What it shares with Java daemons is tested through the binary, in `crates/tsdb`.

mod support;

mod compaction;
mod conformance;
mod fsck;
mod names;
mod reads;
mod setup;
mod writes;
