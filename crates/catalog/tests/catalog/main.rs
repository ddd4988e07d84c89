//! The catalog on a store in memory.
