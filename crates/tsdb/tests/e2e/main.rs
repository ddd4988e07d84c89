//! Tests of the real binary, through the interfaces that its users have.

mod harness;

mod access;
mod http;
mod lifecycle;
mod limits;
mod put;
mod telnet;
