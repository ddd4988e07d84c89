//! Tests of the real binary, through the interfaces that its users have.

mod harness;

mod access;
mod durability;
mod http;
mod lifecycle;
mod limits;
mod put;
mod running_queries;
mod soak;
mod telnet;
mod web;
