//! Tests of the real binary, through the interfaces that its users have.

mod harness;

mod http;
mod telnet;
