//! Java's properties syntax.

use std::str::Chars;

/// Reads the keys and values of a file, in order.
pub(super) fn parse_properties(bytes: &[u8]) -> Result<Vec<(String, String)>, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(str::trim_start).zip(1..);
    let mut pairs = Vec::new();
    while let Some((line, number)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = line.to_owned();
        while whole.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            whole.pop();
            whole += lines.next().map_or("", |(line, _)| line);
        }
        pairs.push(
            pair(&whole).ok_or_else(|| format!("line {number} has a \\u that is not a character's four hex digits"))?,
        );
    }
    Ok(pairs)
}

/// A key ends at the first `=`, `:` or space that is not escaped.
fn pair(line: &str) -> Option<(String, String)> {
    let mut rest = line.chars();
    let key = unescape(&mut rest, |c| c == '=' || c == ':' || c.is_whitespace())?;
    let rest = rest.as_str().trim_start();
    Some((key, unescape(&mut rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start().chars(), |_| false)?))
}

fn unescape(text: &mut Chars<'_>, is_end: impl Fn(char) -> bool) -> Option<String> {
    let mut units = Vec::new();
    while text.clone().next().is_some_and(|c| !is_end(c)) {
        let c = match text.next()? {
            '\\' => match text.next()? {
                'u' => {
                    let (digits, rest) = text.as_str().split_at_checked(4)?;
                    units.push(u16::from_str_radix(digits, 16).ok()?);
                    *text = rest.chars();
                    continue;
                }
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0C',
                other => other,
            },
            plain => plain,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
