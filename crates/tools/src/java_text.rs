//! Values as OpenTSDB's commands print them, since scripts read that output.

use std::fmt::Write;

use jiff::tz::TimeZone;
use tidemark_model::java::string_hash;

/// `[0, 80, -30]`: signed bytes.
pub fn byte_list(bytes: &[u8]) -> String {
    let mut text = String::from("[");
    for (place, &byte) in bytes.iter().enumerate() {
        let _ = write!(text, "{}{}", if place == 0 { "" } else { ", " }, byte as i8);
    }
    text + "]"
}

/// `Tue Jan 01 00:00:00 UTC 2013`
pub fn date(ms: i64, zone: &TimeZone) -> String {
    let moment = jiff::Timestamp::from_millisecond(ms).unwrap_or_default();
    moment.to_zoned_datetime(zone.clone()).strftime("%a %b %d %H:%M:%S %Z %Y").to_string()
}

/// Takes tags in the order of their keys' UIDs, and puts them in that of a Java hash map that was made for them.
pub fn order_tags(tags: &mut [(&str, &str)]) {
    let buckets = (tags.len() * 4).div_ceil(3).next_power_of_two() as u32;
    tags.sort_by_cached_key(|(key, _)| {
        let hash = string_hash(key) as u32;
        (hash ^ hash >> 16) % buckets
    });
}

/// `{host=web01, dc=lga}`
pub fn tag_map(tags: &[(&str, &str)]) -> String {
    format!("{{{}}}", tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", "))
}

/// ` host=web01 dc=lga`
pub fn tag_words(tags: &[(&str, &str)]) -> String {
    tags.iter().flat_map(|&(key, value)| [" ", key, "=", value]).collect()
}
