//! Takes series with no data left out of the index, and expired histograms with them.
//!
//! A writer may hold a token for such a series. So a series goes only if none was issued for it in the current epoch,
//! and writers, who drop their tokens when the epoch changes, have had a long while to do so.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use tidemark_model::{Kind, Result, Tag, Window};

use super::Horizons;
use crate::engine::Engine;
use crate::ids::{Family, SeriesId, encode_ordinals};
use crate::index::series_entries::{each_in_block, each_in_posting, encode_block};
use crate::index::{Key, Space, histograms};
use crate::log::record::Edits;
use crate::read::Places;
use crate::wire::Reader;

/// How often the index is swept, and so the least time that a token outlives its epoch.
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const BYTES_PER_RECORD: usize = 256 << 10;

/// The series that tokens were issued for in the current epoch.
#[derive(Default)]
pub struct Issued {
    families: HashMap<Family, RoaringBitmap>,
    epoch_began: Option<Instant>,
    swept: Option<Instant>,
}

impl Issued {
    pub fn extend(&mut self, series: &[SeriesId]) {
        for id in series {
            self.families.entry(id.family).or_default().insert(id.ordinal);
        }
    }

    fn contains(&self, id: SeriesId) -> bool {
        self.families.get(&id.family).is_some_and(|ordinals| ordinals.contains(id.ordinal))
    }
}

impl Engine {
    pub fn forget_if_due(&self, horizons: &Horizons, thorough: bool) -> Result<()> {
        let is_long_ago = |instant: Option<Instant>| instant.is_none_or(|instant| instant.elapsed() >= SWEEP_INTERVAL);
        let mut issued = self.issued.lock();
        let is_due = thorough || (!self.retention.drop.is_empty() && is_long_ago(issued.swept));
        if !is_due {
            return Ok(());
        }
        issued.swept = Some(Instant::now());
        let may_forget = is_long_ago(issued.epoch_began);
        drop(issued);

        let mut some_were_spared = false;
        for (family, _, kind) in self.version().families()? {
            self.check_stopping()?;
            if kind == Kind::Histogram {
                self.drop_histograms(family, Window::new(0, horizons.of(family).dropped_before_ms))?;
            }
            if may_forget {
                some_were_spared |= self.forget_empty_series(family, kind)?;
            }
        }
        // A new epoch costs writers their caches, so a store with nothing to forget never starts one.
        if some_were_spared {
            let (_naming, mut issued) = (self.naming.write(), self.issued.lock());
            (issued.families, issued.epoch_began) = (HashMap::new(), Some(Instant::now()));
            self.token_epoch.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn drop_histograms(&self, family: Family, window: Window) -> Result<()> {
        let (version, mut edits) = (self.version(), Edits::default());
        for ordinal in (0..version.ordinal_count(family)?).filter(|_| !window.is_empty()) {
            histograms::remove(&version, SeriesId { family, ordinal }, window, &mut edits)?;
            self.send_if_large(&mut edits, BYTES_PER_RECORD)?;
        }
        self.send_if_large(&mut edits, 0)
    }

    fn send_if_large(&self, edits: &mut Edits, bytes: usize) -> Result<()> {
        if !edits.is_empty() && edits.record().len() > bytes {
            self.make_room()?;
            self.edit(&std::mem::take(edits))?;
        }
        Ok(())
    }

    /// Says whether some were spared for their tokens.
    fn forget_empty_series(&self, family: Family, kind: Kind) -> Result<bool> {
        let (version, mut with_data) = (self.version(), RoaringBitmap::new());
        for part in family.parts() {
            with_data |= Places::find(&version, version.all_places(), part, Window::ALL)?.present;
        }
        let prefix = Key::of_family(Space::KeyBlock, family);
        let (mut blocks, mut forgotten, mut spared) = (version.cursor(prefix.clone()), RoaringBitmap::new(), false);
        while let Some((last, block)) = blocks.next_entry()? {
            let mut members: Vec<(u32, Vec<Tag>, bool)> = Vec::new();
            each_in_block(block, |ordinal, tags| members.push((ordinal, tags.to_vec(), with_data.contains(ordinal))))?;
            for (ordinal, _, has_data) in members.iter_mut().filter(|_| kind == Kind::Histogram) {
                *has_data = histograms::has_any(&version, SeriesId { family, ordinal: *ordinal })?;
            }
            if members.iter().all(|&(.., has_data)| has_data) {
                continue;
            }
            self.make_room()?;
            // No token is issued from here until the series are gone.
            let (_naming, issued) = (self.naming.write(), self.issued.lock());
            let (mut edits, mut kept) = (Edits::default(), Vec::new());
            for (ordinal, tags, has_data) in &members {
                if *has_data || issued.contains(SeriesId { family, ordinal: *ordinal }) {
                    spared |= !has_data;
                    kept.push((*ordinal, &tags[..]));
                } else {
                    forgotten.insert(*ordinal);
                    edits.set(&Key::of_family(Space::Series, family).tags(tags), None);
                }
            }
            if kept.len() < members.len() {
                let mut block = Vec::new();
                encode_block(&kept, &mut block);
                edits.set(&prefix.clone().bytes(last), (!kept.is_empty()).then_some(&block));
                self.edit(&edits)?;
            }
        }
        self.prune_postings(family, &forgotten).map(|()| spared)
    }

    /// A posting that still names a forgotten series, after a crash, does no harm: no key block has it.
    fn prune_postings(&self, family: Family, forgotten: &RoaringBitmap) -> Result<()> {
        if forgotten.is_empty() {
            return Ok(());
        }
        let (version, prefix, mut edits) = (self.version(), Key::of_family(Space::Posting, family), Edits::default());
        let mut postings = version.cursor(prefix.clone());
        while let Some((key, posting)) = postings.next_entry()? {
            let mut fields = Reader(key);
            let [_, _, base] = [fields.ordered()?, fields.ordered()?, fields.ordered()?];
            let (mut ordinals, mut pruned) = (Vec::new(), Vec::new());
            each_in_posting(base, posting, |ordinal| ordinals.push(ordinal))?;
            ordinals.retain(|&ordinal| !forgotten.contains(ordinal));
            encode_ordinals(ordinals.iter().map(|ordinal| ordinal - base as u32), &mut pruned);
            if pruned != posting {
                edits.set(&prefix.clone().bytes(key), (!pruned.is_empty()).then_some(&pruned));
                self.send_if_large(&mut edits, BYTES_PER_RECORD)?;
            }
        }
        self.send_if_large(&mut edits, 0)
    }
}
