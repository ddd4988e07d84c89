//! Compares the replies of OpenTSDB and Tidemark to one request, and says which deliberate difference explains each
//! disagreement. `docs/differences.md` describes them, under the headings that [`Difference::heading`] gives.
//!
//! Only the request and the replies are known, not the data. So "explained" means that a listed difference applies to
//! this request and would show in this way.

mod causes;
mod json;

use std::collections::BTreeMap;

use causes::{Causes, Symptom};
use json::Json;

/// A request that both servers were sent.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Such as `/api/query`.
    pub path: &'a str,
    /// The decoded parameters of the URL.
    pub params: &'a [(String, String)],
    /// Empty for a `GET`.
    pub body: &'a [u8],
}

/// One server's reply.
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    /// The HTTP status.
    pub status: u16,
    /// The body, not compressed.
    pub body: &'a [u8],
}

/// How two replies compare.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// They agree to within float rounding, or both are refusals.
    Same,
    /// Every disagreement has a deliberate difference behind it. Each difference is listed once.
    Explained(Vec<Finding>),
    /// The first disagreement that none explains.
    Unexplained(String),
}

/// A deliberate difference, and the first place where it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Which difference.
    pub difference: Difference,
    /// The place, and what each server has there.
    pub detail: String,
}

macro_rules! differences {
    ($($name:ident: $heading:literal,)*) => {
        /// A way in which Tidemark's answer to a query differs from OpenTSDB's on purpose.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Difference {
            $(#[doc = $heading] $name,)*
        }

        impl Difference {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// Its heading in `docs/differences.md`.
            pub fn heading(self) -> &'static str {
                match self {
                    $(Self::$name => $heading,)*
                }
            }
        }
    };
}

differences! {
    RewrittenPoints: "The last write wins",
    Integers: "Integers are never truncated",
    FirstRate: "A series joins a rate at its first real rate",
    EstimatedPercentiles: "Estimated percentiles keep their method",
    FirstAndLast: "First and last return real points",
    CommonTags: "Tags lists only what every series shares",
    SubSecondPoints: "Each second appears once",
    CalendarBuckets: "Calendar buckets are whole",
    Globs: "A glob fits the whole value",
    SeveralFilters: "Every filter applies",
    ExplicitTags: "Explicit tags read the usual hours",
    DistinctSubQueries: "Only equal sub-queries are merged",
    SaltedOrder: "Series are in the same order with and without salt",
    Times: "Times mean what they say",
    RollupFallback: "A rollup fallback keeps the interval",
    Expressions: "Expressions use every option",
    Functions: "Functions pair points by time",
    ValidRequests: "Valid requests are answered",
    Refusals: "Unsafe and oversized requests are refused",
}

/// Compares two replies to a request.
pub fn compare(request: Request<'_>, opentsdb: Reply<'_>, tidemark: Reply<'_>) -> Verdict {
    let mut comparison = Comparison { causes: Causes::of(request), findings: BTreeMap::new() };
    if let Err(detail) = comparison.replies(opentsdb, tidemark) {
        return Verdict::Unexplained(detail);
    }
    let findings = comparison.findings.into_iter().map(|(difference, detail)| Finding { difference, detail });
    Some(findings.collect::<Vec<_>>()).filter(|findings| !findings.is_empty()).map_or(Verdict::Same, Verdict::Explained)
}

/// Fails with the first disagreement that nothing explains.
type Outcome = Result<(), String>;

struct Comparison {
    causes: Causes,
    findings: BTreeMap<Difference, String>,
}

impl Comparison {
    fn disagree(&mut self, symptom: Symptom<'_>, detail: impl FnOnce() -> String) -> Outcome {
        match self.causes.explain(symptom) {
            Some(difference) => {
                self.findings.entry(difference).or_insert_with(detail);
                Ok(())
            }
            None => Err(detail()),
        }
    }

    fn replies(&mut self, theirs: Reply<'_>, ours: Reply<'_>) -> Outcome {
        let (their_json, our_json) = (Json::parse(theirs.body), Json::parse(ours.body));
        let message = |json: &Json| json.get("error").get("message").text().to_owned();
        let symptom = match (theirs.status < 400, ours.status < 400) {
            (false, false) => return Ok(()),
            (true, true) if self.causes.returns_series() => return self.results(their_json.items(), our_json.items()),
            (true, true) => {
                let outputs = self.causes.returns_outputs();
                let [theirs, ours] =
                    [&their_json, &our_json].map(|json| if outputs { json.get("outputs") } else { json });
                let mismatch = theirs.first_mismatch(ours, "reply");
                return mismatch.map_or(Ok(()), |detail| self.disagree(Symptom::Outputs(theirs, ours), || detail));
            }
            (false, true) => Symptom::TheyRefuse(theirs.status, &message(&their_json)),
            (true, false) => Symptom::WeRefuse(ours.status, &message(&our_json)),
        };
        self.disagree(symptom, || {
            let said: String = (message(&their_json) + &message(&our_json)).chars().take(200).collect();
            format!("OpenTSDB answers {} and Tidemark {}: {said}", theirs.status, ours.status)
        })
    }

    fn results(&mut self, theirs: &[Json], ours: &[Json]) -> Outcome {
        let [mut theirs, mut ours] =
            [theirs, ours].map(|all| all.iter().filter(|result| result.has("metric")).collect::<Vec<_>>());
        if theirs.len() != ours.len() {
            let detail = || format!("OpenTSDB has {} results and Tidemark {}", theirs.len(), ours.len());
            return self.disagree(Symptom::Results, detail);
        }
        if theirs.iter().zip(&ours).any(|(theirs, ours)| !includes(theirs.get("tags"), ours.get("tags"))) {
            theirs.sort_by_cached_key(|result| label(result));
            ours.sort_by_cached_key(|result| label(result));
            return match theirs.iter().zip(&ours).find(|(theirs, ours)| label(theirs) != label(ours)) {
                Some((theirs, ours)) => self.disagree(Symptom::Results, || {
                    format!("OpenTSDB has {} and Tidemark {}", label(theirs), label(ours))
                }),
                None => {
                    self.disagree(Symptom::Order, || "The results are in another order".to_owned())?;
                    theirs.into_iter().zip(ours).try_for_each(|(theirs, ours)| self.result(theirs, ours))
                }
            };
        }
        theirs.into_iter().zip(ours).try_for_each(|(theirs, ours)| self.result(theirs, ours))
    }

    fn result(&mut self, theirs: &Json, ours: &Json) -> Outcome {
        let name = label(ours);
        if !includes(ours.get("tags"), theirs.get("tags")) {
            self.disagree(Symptom::MoreTags, || format!("OpenTSDB has {} and Tidemark {name}", label(theirs)))?;
        }
        for member in ["metric", "aggregateTags", "tsuids", "annotations", "globalAnnotations"] {
            if let Some(detail) = theirs.get(member).first_mismatch(ours.get(member), member) {
                let symptom = if member == "metric" { Symptom::Name } else { Symptom::Results };
                self.disagree(symptom, || format!("{name}: {detail}"))?;
            }
        }

        let metric = ours.get("metric").text();
        let is_merged =
            !ours.get("aggregateTags").items().is_empty() || !includes(ours.get("tags"), theirs.get("tags"));
        let (theirs, ours) = (theirs.get("dps").points(), ours.get("dps").points());
        if let Some(pair) = theirs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return self
                .disagree(Symptom::RepeatedTime, || format!("{name}: OpenTSDB has {} more than once", pair[0].0));
        }
        if !theirs.iter().map(|(time, _)| time).eq(ours.iter().map(|(time, _)| time)) {
            let at = theirs.iter().zip(&ours).take_while(|(theirs, ours)| theirs.0 == ours.0).count();
            let time = |points: &[(i64, &Json)]| points.get(at).map_or("none".to_owned(), |(time, _)| time.to_string());
            let detail = || {
                format!("{name}: point {at} has the time {} in OpenTSDB and {} in Tidemark", time(&theirs), time(&ours))
            };
            return self.disagree(Symptom::Times(metric), detail);
        }
        // A sum of large numbers that nearly cancel is only as exact as the large ones.
        let scale =
            theirs.iter().filter_map(|(_, value)| value.number()).fold(0.0, |scale: f64, value| scale.max(value.abs()));
        for ((time, theirs), (_, ours)) in
            theirs.iter().zip(&ours).filter(|(theirs, ours)| !theirs.1.is_close(ours.1, scale))
        {
            let symptom = Symptom::Value { metric, is_merged, theirs, ours };
            self.disagree(symptom, || format!("{name} at {time}: OpenTSDB has {theirs} and Tidemark {ours}"))?;
        }
        Ok(())
    }
}

/// Whether one object of tags has all that another has.
fn includes(more: &Json, fewer: &Json) -> bool {
    fewer.members().iter().all(|(key, value)| more.get(key) == value)
}

/// Such as `sys.cpu{dc=ams,host=a}`.
fn label(result: &Json) -> String {
    let mut tags: Vec<String> =
        result.get("tags").members().iter().map(|(key, value)| format!("{key}={}", value.text())).collect();
    tags.sort_unstable();
    format!("{}{{{}}}", result.get("metric").text(), tags.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(m: &str, theirs: &str, ours: &str) -> Result<Vec<Difference>, String> {
        let params = [("start", "1"), ("m", m)].map(|(name, value)| (name.to_owned(), value.to_owned()));
        let [theirs, ours] = [theirs, ours].map(|rest| format!(r#"[{{"metric":"m",{rest}}}]"#));
        let [theirs, ours] = [&theirs, &ours].map(|body| Reply { status: 200, body: body.as_bytes() });
        match compare(Request { path: "/api/query", params: &params, body: b"" }, theirs, ours) {
            Verdict::Same => Ok(Vec::new()),
            Verdict::Explained(findings) => Ok(findings.into_iter().map(|finding| finding.difference).collect()),
            Verdict::Unexplained(detail) => Err(detail),
        }
    }

    #[test]
    fn a_difference_explains_only_the_requests_that_it_applies_to() {
        let (truncated, exact) = (r#""aggregateTags":["a"],"dps":{"1":1}"#, r#""aggregateTags":["a"],"dps":{"1":1.5}"#);
        assert!(verdict("avg:m", truncated, &exact.replace("1.5", "90")).is_err());
        assert!(verdict("sum:m", r#""dps":{"1":9}"#, r#""dps":{"1":10}"#).is_err());
        assert!(verdict("sum:rate:m", r#""dps":{"1":9.0}"#, r#""dps":{"1":10.0}"#).is_err());
        assert_eq!(verdict("avg:m", truncated, exact), Ok(vec![Difference::Integers]));
        assert_eq!(verdict("avg:1m-avg:m", truncated, exact), Err("m{} at 1: OpenTSDB has 1 and Tidemark 1.5".into()));
        assert_eq!(
            verdict("sum:m", r#""dps":{"1":4,"1":6}"#, r#""dps":{"1":10}"#),
            Ok(vec![Difference::SubSecondPoints])
        );
        assert_eq!(verdict("sum:m", r#""tags":{"a":"b"}"#, r#""tags":{}"#), Ok(vec![Difference::CommonTags]));
        assert!(verdict("sum:m", r#""tags":{}"#, r#""tags":{"a":"b"}"#).is_err());
        assert!(verdict("sum:m", r#""dps":{"1":4}"#, r#""dps":{"2":4}"#).is_err());
    }

    #[test]
    fn rounding_and_the_order_of_keys_do_not_count() {
        let theirs = r#""aggregateTags":["a","b"],"dps":[[1,0.30000000000000004],[2,"NaN"],[3,5.0]]"#;
        assert_eq!(
            verdict("sum:m", theirs, r#""aggregateTags":["b","a"],"dps":[[1,0.3],[2,"NaN"],[3,5]]"#),
            Ok(vec![])
        );
    }

    #[test]
    fn every_difference_has_its_heading_in_the_manual() {
        let page = include_str!("../../../../docs/differences.md");
        for difference in Difference::ALL {
            assert!(page.contains(&format!("### {}\n", difference.heading())), "{difference:?}");
        }
    }
}
