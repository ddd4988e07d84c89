//! One file for each command.

pub mod credential;
pub mod init_tables;
pub mod tsd;
