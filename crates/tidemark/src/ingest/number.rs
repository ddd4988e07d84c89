//! Values and timestamps as text. A quick reader takes the usual forms in place, and a full one judges the rest.

use tidemark_model::{Timestamp, Value};

use super::refusal::{Reason, quote};

/// Up to this many digits make an integer that a float holds exactly.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Appends the digits at the start of `text` to `number`, wrapping if there are too many, and counts them.
#[inline(always)]
fn take_digits(text: &[u8], number: &mut u64) -> usize {
    const SCALES: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    const EACH_BYTE: u64 = u64::MAX / 0xFF;
    let mut count = 0;
    // Eight bytes at a time and with no branch on each, since the lengths of values are unpredictable.
    while let Some(word) = text[count..].first_chunk() {
        let values = u64::from_le_bytes(*word) ^ (0x30 * EACH_BYTE);
        let others = (values | values.wrapping_add(0x76 * EACH_BYTE)) & (0x80 * EACH_BYTE);
        let run = others.trailing_zeros() / 8;
        let ones = values.unbounded_shl(64 - 8 * run);
        let pairs = (ones.wrapping_mul(10) + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        let eight = (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xFFFF_FFFF;
        *number = number.wrapping_mul(SCALES[run as usize]).wrapping_add(eight);
        count += run as usize;
        if run < 8 {
            return count;
        }
    }
    for digit in text[count..].iter().take_while(|byte| byte.is_ascii_digit()) {
        *number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        count += 1;
    }
    count
}

/// Reads a whole timestamp at the start of `text`, and returns what follows.
#[inline(always)]
pub(super) fn leading_time(text: &[u8]) -> Option<(Timestamp, &[u8])> {
    let mut number = 0;
    let count = take_digits(text, &mut number);
    Some((Timestamp::from_written(number as i64).filter(|_| count <= 18)?, &text[count..]))
}

/// Reads a number at the start of `text`, and returns what follows.
#[inline(always)]
pub(super) fn leading_value(text: &[u8]) -> Option<(Value, &[u8])> {
    let negative = text.first() == Some(&b'-');
    let unsigned = &text[usize::from(negative)..];
    let mut number = 0;
    let whole = take_digits(unsigned, &mut number);
    match &unsigned[whole..] {
        [b'.', after @ ..] => {
            let decimals = take_digits(after, &mut number);
            if (1..=EXACT_DIGITS).contains(&(whole + decimals)) && !matches!(after.get(decimals), Some(b'e' | b'E')) {
                // Both operands are exact, so the quotient is the correctly rounded value.
                let magnitude = number as i64 as f64 / POWERS_OF_TEN[decimals];
                return Some((Value::Float(if negative { -magnitude } else { magnitude }), &after[decimals..]));
            }
        }
        [b'e' | b'E', ..] => {}
        rest if (1..=18).contains(&whole) => {
            return Some((Value::Integer(if negative { -(number as i64) } else { number as i64 }), rest));
        }
        _ => {}
    }
    let length = text.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')).count();
    Some((parse_value(&text[..length]).ok()?, &text[length..]))
}

/// With none of `.`, `e` and `E`, a value is an integer. Otherwise it is a float in Java's grammar.
pub(super) fn parse_value(text: &[u8]) -> Result<Value, Reason> {
    if !text.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        return parse_integer(text).map(Value::Integer);
    }
    let number = if let [number @ .., b'f' | b'F' | b'd' | b'D'] = text { number } else { text };
    match str::from_utf8(number).ok().and_then(|number| number.parse::<f64>().ok()) {
        Some(float) if float.is_finite() => Ok(Value::Float(float)),
        Some(_) => Err(Reason::illegal(format!("value is NaN or Infinite: {}", quote(text)))),
        None if text.iter().filter(|&&byte| byte == b'.').count() > 1 => Err(Reason::invalid_value("multiple points")),
        None => Err(Reason::invalid_value(format!("For input string: \"{}\"", quote(text)))),
    }
}

pub(super) fn parse_integer(text: &[u8]) -> Result<i64, Reason> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        let digits = if let [b'+' | b'-', digits @ ..] = text { digits } else { text };
        let stray = quote(digits).chars().find(|c| !c.is_ascii_digit());
        Reason::invalid_value(match (quote(text), stray) {
            _ if text.is_empty() => "Empty string".to_owned(),
            (text, _) if digits.is_empty() => format!("Just a sign, no value: {text}"),
            (text, _) if digits.len() > 19 => format!("Value too long: {text}"),
            (text, Some(stray)) => format!("Invalid character '{stray}' in {text}"),
            (text, None) => format!("Overflow in {text}"),
        })
    })
}

/// Seconds or milliseconds, told apart by size. Decimals are a fraction of a second, kept to the millisecond.
pub(super) fn parse_time(text: &[u8]) -> Result<Timestamp, Reason> {
    let Some(dot) = memchr::memchr(b'.', text) else { return written_time(parse_integer(text)?) };
    let (whole, decimals) = (written_time(parse_integer(&text[..dot])?)?, &text[dot + 1..]);
    if !decimals.iter().all(u8::is_ascii_digit) {
        return Err(Reason::invalid_value(format!("Invalid decimals in timestamp {}", quote(text))));
    }
    let ms = decimals.iter().chain(b"000").take(3).fold(0, |ms, digit| 10 * ms + i64::from(digit - b'0'));
    Ok(if whole.in_millis() { whole } else { Timestamp::from_stored(whole.ms() + ms, true) })
}

pub(super) fn written_time(number: i64) -> Result<Timestamp, Reason> {
    Timestamp::from_written(number).ok_or_else(|| {
        Reason::illegal(match number {
            ..=0 => format!("invalid timestamp: {number}"),
            _ => format!("bad timestamp={number}: it must be in seconds or milliseconds, and before the year 2106"),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits(value: Value) -> (bool, u64) {
        match value {
            Value::Integer(integer) => (false, integer as u64),
            Value::Float(float) => (true, float.to_bits()),
        }
    }

    #[test]
    fn the_quick_readers_agree_with_the_full_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let mut digits = |most| (0..random.usize(0..=most)).map(|_| random.digit(10)).collect::<String>();
            let parts = [digits(20), digits(17), digits(3)];
            let sign = ["", "", "-"][random.usize(..3)];
            let text = match random.u8(..4) {
                0 => format!("{sign}{}", parts[0]),
                1 => format!("{sign}{}.{}e{}", parts[2], parts[1], parts[2]),
                _ => format!("{sign}{}.{}", parts[1], parts[2]),
            };
            let followed = format!("{text}{}", &" é=host:/0"[..[0, 1, 3, 11][random.usize(..4)]]);
            let quick =
                leading_value(followed.as_bytes()).map(|(value, rest)| (bits(value), followed.len() - rest.len()));
            assert_eq!(quick, parse_value(text.as_bytes()).ok().map(|value| (bits(value), text.len())), "{text}");
            if let Some((time, [] | [b' ', ..])) = leading_time(followed.as_bytes()) {
                assert_eq!(parse_time(text.as_bytes()), Ok(time));
            }
        }
    }

    #[test]
    fn decimals_of_a_timestamp_are_a_fraction_of_a_second() {
        let ms = |text: &str| parse_time(text.as_bytes()).map(Timestamp::ms).ok();
        assert_eq!(ms("1356998400.25"), Some(1_356_998_400_250));
        assert_eq!(ms("1356998400.0"), Some(1_356_998_400_000));
        assert_eq!(ms("1356998400.123999"), Some(1_356_998_400_123));
        assert_eq!(ms("1356998400123.0"), Some(1_356_998_400_123));
        assert_eq!([ms("1356998400.2.5"), ms("-1.5"), ms(".5")], [None; 3]);
    }
}
