//! Immutable files: checksummed pages, and the static B-trees and sorted maps that are built from them.
//! `docs/formats/pages.md` has the bytes.

mod entries;
mod filter;
mod pages;
mod sorted;
mod tree;

pub use entries::EntriesCursor;
pub use filter::{Filter, FilterWriter};
pub use pages::{FileInfo, FileKind, Files, PageFile, PageRef, PageWriter};
pub use sorted::{Entry, SortedCursor, SortedWriter, readable_entries};
pub use tree::{Root, TreeCursor, TreeWriter, readable_leaves};
