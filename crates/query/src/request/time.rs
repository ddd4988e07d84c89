use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use tidemark_model::{Period, Result};

use crate::invalid;

/// The largest time that OpenTSDB takes in a query, in the year 2286.
const LATEST_MS: i64 = 9_999_999_999_999;

/// Java's three-letter ids that the zone database lacks.
const JAVA_ZONES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// The wall clock, in milliseconds since 1970.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The zone of a name such as `Europe/Amsterdam`, or of one of Java's short ids such as `PST`.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    let full_name = JAVA_ZONES.iter().find(|(id, _)| *id == name).map_or(name, |(_, full_name)| full_name);
    TimeZone::get(full_name).map_err(|_| invalid(format!("Invalid timezone name: {name}")))
}

/// Reads a query's start or end, in milliseconds since 1970.
///
/// It is `now`, `5m-ago`, a date in `zone` such as `2024/03/10-08:45:00`, or a number. Up to ten digits are seconds
/// and may have three decimals. More digits, or the suffix `ms`, mean milliseconds.
pub fn parse_time(text: &str, zone: &TimeZone, now_ms: i64) -> Result<i64> {
    let lower = text.trim().to_ascii_lowercase();
    if lower == "now" {
        return Ok(now_ms);
    }
    if let Some(period) = lower.strip_suffix("-ago") {
        return Ok((now_ms - period.parse::<Period>()?.ms()).max(0));
    }
    let ms = if lower.contains('/') { date(&lower).and_then(|date| instant(date, zone)) } else { number(&lower) };
    ms.filter(|ms| (0..=LATEST_MS).contains(ms)).ok_or_else(|| {
        invalid(format!(
            "Invalid time: '{text}'. Expected now, a time such as 5m-ago, seconds or milliseconds since 1970, or a \
             date such as 2024/03/10-08:45:00, from 1970 to 2286"
        ))
    })
}

/// The moment of a local time. Like Java, it takes the later of two when clocks have gone back.
pub(crate) fn instant(local: DateTime, zone: &TimeZone) -> Option<i64> {
    Some(zone.to_ambiguous_timestamp(local).later().ok()?.as_millisecond())
}

fn digits(text: &str) -> Option<i64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn number(text: &str) -> Option<i64> {
    if let Some(ms) = text.strip_suffix("ms") {
        return digits(ms);
    }
    match text.split_once('.') {
        None if text.len() > 10 => digits(text),
        None => Some(digits(text)? * 1000),
        Some((seconds, decimals)) if seconds.len() <= 10 && decimals.len() <= 3 => {
            Some(digits(seconds)? * 1000 + digits(decimals)? * 10i64.pow(3 - decimals.len() as u32))
        }
        Some(_) => None,
    }
}

/// Reads `yyyy/MM/dd[-HH:mm[:ss]]`. Fields past their range carry over, so `24:00` is the next midnight.
fn date(text: &str) -> Option<DateTime> {
    let fields = |text: &str, separator| {
        text.splitn(4, separator).map(|field| digits(field).filter(|_| field.len() <= 4)).collect::<Option<Vec<_>>>()
    };
    let (day, clock) = text.split_once(['-', ' ']).unwrap_or((text, "0:0"));
    let [year, month @ ..100, day @ ..100] = fields(day, '/')?[..] else { return None };
    let seconds = match fields(clock, ':')?[..] {
        [hour, minute] => hour * 3600 + minute * 60,
        [hour, minute, second] => hour * 3600 + minute * 60 + second,
        _ => return None,
    };
    let month = Date::new(year as i16, 1, 1).ok()?.checked_add((month - 1).months()).ok()?;
    DateTime::from(month).checked_add(((day - 1) * 86_400 + seconds).seconds()).ok()
}

/// The local time of a moment.
pub(crate) fn local(ms: i64, zone: &TimeZone) -> Option<DateTime> {
    Some(zone.to_datetime(jiff::Timestamp::from_millisecond(ms).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_time_is_read() {
        let zone = time_zone("PST").unwrap();
        let read = |text| parse_time(text, &zone, 1_700_000_000_000).ok();
        assert_eq!([read("NOW"), read("2h-ago")], [Some(1_700_000_000_000), Some(1_699_992_800_000)]);
        assert_eq!([read("1356998400"), read("1356998400250")], [Some(1_356_998_400_000), Some(1_356_998_400_250)]);
        assert_eq!([read("1356998400.25"), read("1500ms")], [Some(1_356_998_400_250), Some(1500)]);
        for text in ["2013/01/01", "2013/1/1 00:00", "2012/12/31-24:00:00", "2012/13/01"] {
            assert_eq!(read(text), Some(1_357_027_200_000), "{text}");
        }
        assert_eq!(read("2024/11/03-01:30"), Some(1_730_626_200_000), "the second of two");
        for text in ["", "soon", "5min-ago", "-5", "1.2345", "01/02/2013", "2013/01/01-10", "99999999999999"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
