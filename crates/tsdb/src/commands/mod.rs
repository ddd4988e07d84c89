//! One file for each command.

pub mod credential;
pub mod tsd;
