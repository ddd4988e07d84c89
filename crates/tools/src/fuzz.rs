//! The commands' parsers behind one function, for fuzzers.

use std::io::Cursor;

use crate::compare::requests::{self, Clock};
use crate::import::input::{Pieces, decode};
use crate::{Task, query_words, relay};

/// Reads `input` as a file to import, as requests to compare, as the words of a query and as a message on the admin
/// socket. It must never panic.
pub fn fuzz(input: &[u8]) {
    let _ = decode(Cursor::new(input.to_vec())).map(|text| Pieces::new(text).count());
    let _ = relay::read_message(&mut &*input).map(|(_, body)| serde_json::from_slice::<Task>(&body));
    let text = String::from_utf8_lossy(input);
    let _ = requests::parse("", &text, &Clock { now_ms: 1_704_067_200_000, start: None, end: None });
    let _ = query_words::parse(&text.split(' ').map(String::from).collect::<Vec<_>>());
}
