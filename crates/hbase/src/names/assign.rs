//! New UIDs, in OpenTSDB's three steps: take a number, claim the UID's row, then claim the name's row.
//!
//! Both claims are compare-and-set. A daemon that dies between them, or loses the second to another, leaves an unused
//! UID behind, and never a name whose UID means something else.

use foldhash::{HashMap, HashSet};
use tidemark_hbase_rpc::{CheckAndPut, Increment};
use tidemark_model::{Error, Result, Uid, UidKind};

use super::{COUNTER_ROW, Dictionary};
use crate::rows::{ID_FAMILY, NAME_FAMILY, storage};

/// How often a name may draw a UID that turns out to be taken.
const MAX_ATTEMPTS: usize = 10;
/// From this share of a kind's UIDs on, each assignment logs a warning.
const NEARLY_FULL: f64 = 0.9;

/// A name that is to get a UID, and its row key.
type Applicant<'a> = (&'a str, Vec<u8>);

impl Dictionary {
    pub(crate) async fn assign(&self, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        let known = self.uids(names).await?;
        let mut outcomes: HashMap<&str, Result<Uid>> = HashMap::default();
        if known.contains(&None) {
            let _turn = self.changing.lock().await;
            let mut seen = HashSet::default();
            let mut applicants = Vec::new();
            for (&name, _) in names.iter().zip(&known).filter(|&(&name, uid)| uid.is_none() && seen.insert(name)) {
                // Whoever had the turn before may have assigned it.
                match (self.uids.get(name), self.name_row(name)) {
                    (Some(uid), _) => drop(outcomes.insert(name, Ok(uid))),
                    (None, Ok(row)) => applicants.push((name, row)),
                    (None, Err(error)) => drop(outcomes.insert(name, Err(error))),
                }
            }
            for _ in 0..MAX_ATTEMPTS {
                if applicants.is_empty() {
                    break;
                }
                applicants = self.attempt(applicants, &mut outcomes).await?;
            }
        }
        let outcome = |name| outcomes.get(name).cloned().unwrap_or_else(|| Err(self.all_taken(name)));
        Ok(names.iter().zip(known).map(|(&name, uid)| uid.map_or_else(|| outcome(name), Ok)).collect())
    }

    /// Takes the three steps once, and returns the names that must start over.
    async fn attempt<'a>(
        &self,
        mut applicants: Vec<Applicant<'a>>,
        outcomes: &mut HashMap<&'a str, Result<Uid>>,
    ) -> Result<Vec<Applicant<'a>>> {
        let uids = self.draw(applicants.len()).await?;
        outcomes.extend(applicants.drain(uids.len()..).map(|(name, _)| (name, Err(self.exhausted(name)))));
        let uid_rows: Vec<Vec<u8>> = uids.iter().map(|&uid| self.uid_row(uid)).collect();
        let cells = |position: usize| (&uid_rows[position][..], &applicants[position].1[..]);

        let everyone = (0..applicants.len()).collect();
        let (reserved, mut again) = self.claim(NAME_FAMILY, everyone, cells).await?;
        let (won, lost) = self.claim(ID_FAMILY, reserved, |position| (cells(position).1, cells(position).0)).await?;

        self.races_lost.add(lost.len());
        let mut settled =
            self.read_uids(&lost.iter().map(|&position| applicants[position].0).collect::<Vec<_>>()).await?;
        again.extend(lost.into_iter().filter(|&position| !settled.contains_key(applicants[position].0)));
        settled.extend(won.into_iter().map(|position| (applicants[position].0, uids[position])));
        for (name, uid) in settled {
            self.uids.insert(name.into(), uid);
            outcomes.insert(name, Ok(uid));
        }
        Ok(again.into_iter().map(|position| std::mem::take(&mut applicants[position])).collect())
    }

    /// Sets, for each position, a row's cell to a value if it is absent. Returns the positions that did, and the rest.
    async fn claim<'a>(
        &self,
        family: &'static [u8],
        positions: Vec<usize>,
        row_and_value: impl Fn(usize) -> (&'a [u8], &'a [u8]),
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let claim = |(row, value)| CheckAndPut { row, family, qualifier: self.column(), expected: None, value };
        let claims: Vec<_> = positions.iter().map(|&position| claim(row_and_value(position))).collect();
        let mut granted = self.table.check_and_put(&claims).await.map_err(storage)?.into_iter();
        Ok(positions.into_iter().partition(|_| granted.next() == Some(true)))
    }

    /// Up to `count` UIDs that are probably unused. There are fewer only when the kind has no more.
    async fn draw(&self, count: usize) -> Result<Vec<Uid>> {
        if self.draws_at_random {
            return Ok((0..count).map(|_| Uid(fastrand::u64(1..=self.max_uid.0))).collect());
        }
        let last = self.raise_counter(count as u64).await?;
        if last as f64 >= NEARLY_FULL * self.max_uid.0 as f64 && last <= self.max_uid.0 {
            let Self { kind, max_uid, .. } = self;
            tracing::warn!(
                "{last} of the {} UIDs for {kind} are used; new names are refused after the last",
                max_uid.0
            );
        }
        Ok((last + 1 - count as u64..=last.min(self.max_uid.0)).map(Uid).collect())
    }

    /// Adds to the highest UID handed out, and returns the sum.
    pub(crate) async fn raise_counter(&self, amount: u64) -> Result<u64> {
        let increment =
            Increment { row: COUNTER_ROW, family: ID_FAMILY, qualifier: self.column(), amount: amount as i64 };
        let sums = self.table.increment(&[increment]).await.map_err(storage)?;
        let sum = sums.first().and_then(|&sum| u64::try_from(sum).ok()).filter(|&sum| sum >= amount);
        sum.ok_or_else(|| Error::Corrupt(format!("The UID counter of {} is negative; run `tsdb uid fsck`", self.kind)))
    }

    fn exhausted(&self, name: &str) -> Error {
        let Self { kind, max_uid, width, .. } = self;
        Error::Limit(format!(
            "No UID is left for {kind} '{name}': all {} that {}={width} allows are assigned",
            max_uid.0,
            width_setting(*kind)
        ))
    }

    fn all_taken(&self, name: &str) -> Error {
        Error::Unavailable(format!(
            "Every UID drawn for {} '{name}' was already taken; `tsdb uid fsck fix` repairs a counter that lags",
            self.kind
        ))
    }
}

/// The setting that gives the width of a kind's UIDs.
pub(crate) fn width_setting(kind: UidKind) -> &'static str {
    match kind {
        UidKind::Metric => "tsd.storage.uid.width.metric",
        UidKind::TagKey => "tsd.storage.uid.width.tagk",
        UidKind::TagValue => "tsd.storage.uid.width.tagv",
    }
}
