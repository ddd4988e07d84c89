//! Java's ways of printing, hashing and matching, where OpenTSDB's requests, replies and stored bytes depend on them.

mod regex;

use std::io;

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

pub use regex::{Regex, regex, regex_memory};

/// Appends a float as `Double.toString` prints it: always with a fraction, and as `1.5E7` outside `0.001..1e7`.
#[inline]
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        write_scientific(out, value);
    }
}

fn write_scientific(out: &mut Vec<u8>, value: f64) {
    if value < 0.0 {
        out.push(b'-');
    }
    if !value.is_finite() {
        return out.extend_from_slice(if value.is_nan() { b"NaN" } else { b"Infinity" });
    }
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(value.abs());
    let (number, exponent) =
        text.split_once('e').map_or((text, 0), |(number, power)| (number, power.parse().unwrap_or(0)));
    let significant = number.trim_start_matches(['0', '.']);
    let (point, first) = (number.find('.').unwrap_or(number.len()) as i32, (number.len() - significant.len()) as i32);
    let mut digits = significant.trim_end_matches(['0', '.']).bytes().filter(u8::is_ascii_digit);
    out.extend([digits.next().unwrap_or(b'0'), b'.', digits.next().unwrap_or(b'0')]);
    out.extend(digits);
    out.push(b'E');
    out.extend_from_slice(itoa::Buffer::new().format(exponent + point - first - i32::from(first < point)).as_bytes());
}

/// `String.hashCode`.
pub fn string_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit)))
}

/// JSON, byte for byte as OpenTSDB stores it. A Java daemon changes a record by comparing the stored bytes with its own
/// rendering of them, so it can change none that is written in any other way.
pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut out, Jackson)).expect("records have only text keys");
    out
}

struct Jackson;

impl Formatter for Jackson {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        let mut text = Vec::new();
        write_double(&mut text, value);
        writer.write_all(&text)
    }

    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match character.encode_utf16(&mut [0; 2]) {
            [high, low] => write!(writer, "\\u{high:04X}\\u{low:04X}"),
            _ => writer.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }

    fn write_char_escape<W: ?Sized + io::Write>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(byte) => write!(writer, "\\u{byte:04X}"),
            short => CompactFormatter.write_char_escape(writer, short),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_print_as_in_java() {
        for expected in [
            "0.0",
            "-0.0",
            "5.0",
            "0.001",
            "9999999.5",
            "1.0E7",
            "-1.2345678E7",
            "9.0E-4",
            "1.25E-5",
            "1.0E-7",
            "1.0E16",
            "1.2345E20",
            "1.7976931348623157E308",
            "NaN",
            "Infinity",
            "-Infinity",
        ] {
            let mut text = Vec::new();
            write_double(&mut text, expected.parse().unwrap());
            assert_eq!(String::from_utf8(text).unwrap(), expected);
        }
    }

    #[test]
    fn json_is_escaped_as_jackson_escapes_it() {
        assert_eq!(to_json(&("é/\n\u{1f}😀", 1e7)), r#"["é/\n\u001F\uD83D\uDE00",1.0E7]"#.as_bytes());
    }

    #[test]
    fn hashes_are_javas() {
        assert_eq!([string_hash("ams"), string_hash("polygenelubricants")], [0x179C7, i32::MIN]);
    }
}
