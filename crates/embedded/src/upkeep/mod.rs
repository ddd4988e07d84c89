//! Making and replacing files: flushing generations, and merging what they left.

mod flush;
mod lot;
mod merge;
mod policy;
mod publish;
mod rewrite;

pub use policy::Pace;
