//! The query string.

use percent_encoding::percent_decode_str;

use super::{ApiError, Result};

/// Decoded names and values, in the order given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Params(Vec<(String, String)>);

impl Params {
    /// As in OpenTSDB, `;` separates parameters as `&` does.
    pub fn parse(query: &str) -> Result<Self> {
        let query = query.replace('+', " ");
        let pairs = query.split(['&', ';']).filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((decode(name)?, decode(value)?))
        });
        pairs.collect::<Result<_>>().map(Self)
    }

    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The last value given for a name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs().rfind(|(given, _)| *given == name).map(|(_, value)| value)
    }
}

/// Undoes `%` escapes.
pub(super) fn decode(text: &str) -> Result<String> {
    let is_escape = |at| text.as_bytes().get(at + 1..at + 3).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
    if !text.bytes().enumerate().all(|(at, byte)| byte != b'%' || is_escape(at)) {
        return Err(ApiError::bad_request(format!("Invalid escape in '{text}': write a percent sign as %25")));
    }
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| ApiError::bad_request(format!("The escapes in '{text}' are not UTF-8")))
}
