//! Tests of the real binary, through the interfaces that its users have.

mod harness;
mod usage;

mod access;
mod catalog;
mod catalog_java;
mod commands;
mod differential;
mod durability;
mod failures;
mod hbase;
mod http;
#[cfg(feature = "kerberos")]
mod kerberos;
mod lifecycle;
mod limits;
mod put;
mod query_limits;
mod running_queries;
mod scaling;
mod soak;
mod storage_faults;
mod telnet;
mod user_reports;
mod web;
