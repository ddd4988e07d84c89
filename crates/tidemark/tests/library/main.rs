//! Tests of the library, through its public interface.

mod ingest;
mod settings;
