//! The forms in which histograms are written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tidemark_model::{Bucket, Histogram};
use tidemark_schema::histogram::{MAX_BUCKETS, decode_body};

use super::number::parse_integer;
use super::refusal::{Reason, quote};

/// Reads `u=0:o=1:0,1.5=42:1.5,5.75=24`.
pub(super) fn from_text(codec: u8, text: &str) -> Result<Histogram, Reason> {
    let malformed = |part| Reason::illegal(format!("Improperly formatted bucket: {}", quote(part)));
    let parts = text.split(':').map(|part| part.split_once('=').ok_or_else(|| malformed(part)));
    from_counts(codec, parts.collect::<Result<Vec<_>, _>>()?)
}

/// Reads counts, each under `low,high`, or `u` for the underflow, or `o` for the overflow.
pub(super) fn from_counts<'a>(
    codec: u8,
    counts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Histogram, Reason> {
    let mut histogram = Histogram { codec, ..Histogram::default() };
    for (bounds, count) in counts {
        let count = u64::try_from(parse_integer(count.as_bytes())?)
            .map_err(|_| Reason::illegal(format!("Negative count for bucket {}", quote(bounds))))?;
        let bound = |text: &str| text.trim().parse::<f32>().ok();
        match (bounds, bounds.split_once(',').and_then(|(low, high)| bound(low).zip(bound(high)))) {
            ("u" | "U", _) => histogram.underflow = count,
            ("o" | "O", _) => histogram.overflow = count,
            (_, Some((low, high))) => histogram.buckets.push(Bucket { low, high, count }),
            _ => return Err(Reason::illegal(format!("Improperly formatted bounds: {}", quote(bounds)))),
        }
    }
    checked(histogram)
}

/// Reads OpenTSDB's binary form, given with the id of its codec.
pub(super) fn from_base64(codec: u8, id: &[u8], encoded: &[u8]) -> Result<Histogram, Reason> {
    if parse_integer(id)? != i64::from(codec) {
        return Err(Reason::illegal(format!("No codec found mapped to ID {}", quote(id))));
    }
    let undecodable =
        |error: &dyn std::fmt::Display| Reason::illegal(format!("Unable to decode the histogram: {error}"));
    let bytes = STANDARD.decode(encoded).map_err(|error| undecodable(&error))?;
    checked(decode_body(codec, &bytes).map_err(|error| undecodable(&error))?)
}

/// Puts the buckets in order. Of two with the same bounds, the later stands.
fn checked(mut histogram: Histogram) -> Result<Histogram, Reason> {
    let buckets = &mut histogram.buckets;
    if let Some(Bucket { low, high, .. }) =
        buckets.iter().find(|bucket| bucket.low.partial_cmp(&bucket.high).is_none_or(|order| order.is_gt()))
    {
        return Err(Reason::illegal(format!("The bounds of bucket {low},{high} are not in order")));
    }
    buckets.reverse();
    buckets.sort_by(|left, right| left.low.total_cmp(&right.low).then(left.high.total_cmp(&right.high)));
    buckets.dedup_by_key(|bucket| (bucket.low, bucket.high));
    if buckets.len() > MAX_BUCKETS {
        return Err(Reason::illegal(format!("A histogram may have at most {MAX_BUCKETS} buckets")));
    }
    Ok(histogram)
}
