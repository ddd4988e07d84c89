//! The engine on the in-memory store, in each shape that a store may hand its data over in.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod limits;
mod model;
mod text;

use tidemark_testkit::Layout;

/// Each layout of batches, and whether summaries are given where they may be.
const SHAPES: [(Layout, bool); 4] =
    [(Layout::Whole, false), (Layout::Whole, true), (Layout::Hourly, false), (Layout::Hourly, true)];

/// 2024-01-01, midnight UTC.
const T: i64 = 1_704_067_200;
