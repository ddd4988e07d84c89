//! What tests of stores, and of code on top of stores, have in common.
//!
//! [`MemoryStore`] is the model that real stores are compared with. The functions here write to and read from any
//! store by name, and panic when it fails.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod by_name;
pub mod conformance;
mod memory;

pub use by_name::{Contents, describe, dump, point, put, put_histogram, put_lines, read, series_key};
pub use memory::{Layout, MemoryOptions, MemoryStore, MemoryTable};
