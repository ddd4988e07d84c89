//! The daemon's parsers behind one function, for fuzzers.

use crate::access::credentials::{Credentials, Secret};
use crate::http::Params;

/// Reads `input` as a query string, an `Authorization` header and a credentials file. It must never panic.
pub fn fuzz(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (Params::parse(&text), Secret::from_header(&text), Credentials::parse(&[input.to_vec()]));
}

#[cfg(test)]
mod tests {
    #[test]
    fn jumbled_input_never_panics() {
        let pieces = [
            "%",
            "4",
            "é",
            "%C3",
            "=",
            "&",
            ";",
            " ",
            ":",
            "\n",
            "#",
            "Basic ",
            "YTpi",
            "a read ",
            "token-sha256:",
            "pbkdf2-sha256:",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            super::fuzz(
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>().as_bytes(),
            );
        }
    }
}
