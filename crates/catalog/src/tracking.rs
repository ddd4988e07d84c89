//! Keeps metadata up to date as points arrive. Ingest calls these in place of the store's own methods, and with every
//! option off they add nothing.
//!
//! Points matter more than their bookkeeping, so a failure to record them is logged and does not fail the write.

use std::collections::BTreeSet;

use async_trait::async_trait;
use foldhash::HashMap;
use tidemark_model::{Kind, Result, SeriesKey, SeriesKeys, SeriesToken, TableId, Uid, UidKind, WriteBatch, Writer};

use crate::series_meta::{COUNTER, RECORD, put_counter, put_series_record};
use crate::{Catalog, SeriesRecord, now_secs, record};

/// How writes show in a series' counter.
#[derive(Clone, Copy)]
enum Marking {
    /// Each point adds one.
    Count,
    /// It is set to one, so that its cell's time tells the last write.
    Touch,
}

impl Catalog {
    /// As [`Store::assign`](tidemark_model::Store::assign).
    pub async fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        if !self.options.realtime_uid_meta {
            return self.store.assign(kind, names).await;
        }
        let known = self.store.uids(kind, names).await?;
        let answers = self.store.assign(kind, names).await?;
        let new =
            answers.iter().zip(known).filter_map(|(answer, known)| answer.clone().ok().filter(|_| known.is_none()));
        log_failure(self.create_uid_records(kind, &Vec::from_iter(BTreeSet::from_iter(new))).await);
        Ok(answers)
    }

    /// As [`Store::tokens`](tidemark_model::Store::tokens). The tokens are good only for [`Self::writer`].
    pub async fn tokens(&self, kind: Kind, series: &SeriesKeys) -> Result<Vec<SeriesToken>> {
        let mut tokens = self.store.tokens(kind, series).await?;
        if self.options.realtime_series_meta {
            log_failure(self.create_series_records(series).await);
        }
        if self.marking().is_some() {
            // The writer must know each point's series, so a token ends with the TSUID and then its own old length.
            for (token, series) in tokens.iter_mut().zip(series.iter()) {
                let length = token.len() as u32;
                token.extend(series.tsuid_bytes(self.store.uid_widths()).into_iter().chain(length.to_le_bytes()));
            }
        }
        Ok(tokens)
    }

    /// As [`Store::writer`](tidemark_model::Store::writer), for tokens from [`Self::tokens`].
    pub fn writer(&self) -> Box<dyn Writer> {
        match self.marking() {
            Some(marking) => Box::new(MarkingWriter { catalog: self.clone(), marking, inner: self.store.writer() }),
            None => self.store.writer(),
        }
    }

    /// The store's own token within one from [`Self::tokens`].
    pub fn store_token<'a>(&self, token: &'a [u8]) -> &'a [u8] {
        if self.marking().is_some() { split_token(token).0 } else { token }
    }

    fn marking(&self) -> Option<Marking> {
        let options = self.options;
        // Where series get records, OpenTSDB leaves their counters alone unless it counts.
        let touch = options.series_tracking && !options.realtime_series_meta;
        if options.series_counting { Some(Marking::Count) } else { touch.then_some(Marking::Touch) }
    }

    async fn create_series_records(&self, series: &SeriesKeys) -> Result<()> {
        let mut keys: Vec<SeriesKey> = series.iter().map(|series| series.to_key()).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut rows = self.series_rows(&keys).await?.into_iter();
        keys.retain(|_| rows.next().is_some_and(|cells| record::find(&cells, RECORD).is_none()));
        let fresh = SeriesRecord { created: now_secs(), ..SeriesRecord::default() };
        let puts: Vec<_> = keys.iter().map(|key| put_series_record(&self.series_row(key), fresh.clone())).collect();
        record::apply(&*self.store.table(TableId::SeriesMeta), &puts).await?;
        self.process_new_records(&keys).await
    }

    async fn mark(&self, marking: Marking, counts: &[(&[u8], i64)]) -> Result<()> {
        let table = self.store.table(TableId::SeriesMeta);
        match marking {
            Marking::Count => table.increment(COUNTER, counts).await.map(drop),
            Marking::Touch => table.apply(&counts.iter().map(|(row, _)| put_counter(row, 1)).collect::<Vec<_>>()).await,
        }
    }
}

fn log_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("Metadata was not recorded: {error}");
    }
}

struct MarkingWriter {
    catalog: Catalog,
    marking: Marking,
    inner: Box<dyn Writer>,
}

/// The store's token and the TSUID.
fn split_token(token: &[u8]) -> (&[u8], &[u8]) {
    let (both, length) = token.split_last_chunk().expect("the token came from Catalog::tokens");
    both.split_at(u32::from_le_bytes(*length) as usize)
}

#[async_trait]
impl Writer for MarkingWriter {
    async fn write(&mut self, batch: &WriteBatch) -> Result<()> {
        // A clone, so that whatever else the batch says about its points is kept.
        let mut plain = batch.clone();
        plain.clear();
        let mut counts = HashMap::<&[u8], i64>::default();
        for (token, point) in batch.points() {
            let (token, tsuid) = split_token(token);
            plain.push(token, point);
            *counts.entry(tsuid).or_default() += 1;
        }
        for (token, time, histogram) in batch.histograms() {
            let (token, tsuid) = split_token(token);
            plain.push_histogram(token, *time, histogram.clone());
            *counts.entry(tsuid).or_default() += 1;
        }
        self.inner.write(&plain).await?;
        if !counts.is_empty() {
            log_failure(self.catalog.mark(self.marking, &Vec::from_iter(counts)).await);
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.inner.commit().await
    }
}
