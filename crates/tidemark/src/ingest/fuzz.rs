//! The write path's parsers behind one function, for fuzzers.

use std::sync::LazyLock;

use super::batch::{Adder, Batch};
use super::cache::Cursor;
use super::json::JsonBody;
use super::{Form, Intake, echo_json_point};
use crate::Settings;

const ROLLUPS: &str = r#"{"aggregationIds":{"sum":0},"intervals":[
    {"table":"t","preAggregationTable":"p","interval":"1m","rowSpan":"1h","defaultInterval":true},
    {"table":"th","preAggregationTable":"ph","interval":"1h","rowSpan":"1d"}]}"#;

static SHARED: LazyLock<(Settings, Intake)> = LazyLock::new(|| {
    let histograms = r#"{"net.opentsdb.core.SimpleHistogramDecoder":0}"#;
    let pairs =
        [("tsd.rollups.enable", "true"), ("tsd.rollups.config", ROLLUPS), ("tsd.core.histograms.config", histograms)];
    let settings = Settings::from_pairs(pairs).expect("the settings are valid");
    let intake = Intake::new(&settings).expect("the settings are valid");
    (settings, intake)
});

/// Reads `input` as every kind of line and body. It must never panic.
pub fn fuzz(input: &[u8]) {
    let (settings, intake) = &*SHARED;
    let Intake { rules, fingerprints, cache, .. } = intake;
    let (cursor, batch) = (&mut Cursor::default(), &mut Batch::default());
    let mut adder = Adder { settings, rules, fingerprints, closed_before_ms: 0, cache: cache.read(), cursor, batch };
    adder.put_line(0, input);
    let _ = (adder.rollup_line(0, input), adder.histogram_line(0, input));
    for form in [Form::Put, Form::Rollup, Form::Histogram] {
        let _ = JsonBody::new(input, form, None).read(&mut adder, usize::MAX);
    }
    echo_json_point(input, 0);
}

#[cfg(test)]
mod tests {
    #[test]
    fn mangled_input_never_panics() {
        let samples = [
            "sys.cpu 1704067200.25 -1.5e3 host=a  dc=é",
            "1h-SUM:MAX m 1704067200 1 host=a _aggregate=max",
            "m 1704067200 u=0:o=1:0,1.5=42:1.5,5.75=24 host=a",
            "m 1704067200 0 AAEAAAAAP4AAAAUBAg== host=a",
            r#"[{"metric":"m","timestamp":1704067200,"value":"1.5","tags":{"a":"b","c":"d"}},null] {"value":NaN}"#,
            r#"{"metric":"m","timestamp":1.7e9,"interval":"1h","aggregator":"sum","value":1,"tags":{"a":"\u00e9"}}"#,
            r#"{"metric":"m","timestamp":"1","buckets":{"0,1":5},"underflow":1,"id":0,"tags":{"a":1}}"#,
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            let mut input = samples[random.usize(..samples.len())].as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..=input.len());
                let end = (at + random.usize(..3)).min(input.len());
                let byte = if random.bool() { random.u8(..) } else { *random.choice(b" \"{}[]:,=.-e9\\").unwrap() };
                input.splice(at..end, std::iter::repeat_n(byte, [0, 1, 1, 20][random.usize(..4)]));
            }
            input.truncate(if random.u8(..8) == 0 { random.usize(..=input.len()) } else { usize::MAX });
            super::fuzz(&input);
        }
    }
}
