//! Tests of the library, through its public interface.

mod embedding;
mod ingest;
mod settings;
