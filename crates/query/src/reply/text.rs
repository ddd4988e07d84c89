//! The small parts of a JSON reply.

use tidemark_model::Name;
use tidemark_model::java::write_double;

use crate::Number;

pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    write_json(out, &text);
}

pub(super) fn write_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(out, value).expect("writing to memory cannot fail");
}

#[inline]
pub(crate) fn write_integer(out: &mut Vec<u8>, integer: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
}

/// The text of a number, if it is a float that Java writes without an exponent.
#[inline]
pub(super) fn plain_decimal(number: Number, buffer: &mut zmij::Buffer) -> Option<&str> {
    match number {
        Number::Float(float) if (1e-3..1e7).contains(&float.abs()) => Some(buffer.format_finite(float)),
        _ => None,
    }
}

/// JSON has no NaN, so OpenTSDB writes it as a string, or as `null` if the fill policy says so.
#[inline]
pub(crate) fn write_number(out: &mut Vec<u8>, number: Number, nan_is_null: bool) {
    match number {
        Number::Integer(integer) => match i64::try_from(integer) {
            Ok(narrow) => write_integer(out, narrow),
            Err(_) => write_integer(out, integer),
        },
        Number::Float(float) if float.is_finite() => write_double(out, float),
        Number::Float(float) if float.is_nan() && nan_is_null => out.extend_from_slice(b"null"),
        Number::Float(float) => {
            out.push(b'"');
            write_double(out, float);
            out.push(b'"');
        }
    }
}

/// Writes items between a pair of brackets, with commas.
#[inline]
pub(crate) fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}

pub(crate) fn write_tags(out: &mut Vec<u8>, tags: &[(Name, Name)]) {
    write_list(out, *b"{}", tags, |out, (key, value)| {
        write_string(out, key);
        out.push(b':');
        write_string(out, value);
    });
}
