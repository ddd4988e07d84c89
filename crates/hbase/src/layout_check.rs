//! Refuses a layout that is not the tables' own. Nothing records it, so it is inferred from a few rows.
//!
//! Points written under the wrong salt or UID width would be acknowledged, and then invisible to every other daemon.

use futures::future::{try_join, try_join_all};
use tidemark_hbase_rpc::{Client, Filter, Row, Scan, Table};
use tidemark_model::{Error, Result, UidKind};
use tidemark_schema::{Layout, Salt};

use crate::Options;
use crate::names::width_setting;
use crate::rows::{DATA_FAMILY, NAME_FAMILY, storage};

/// Rows looked at from each end of the data table, where the lowest and the highest bucket are.
const SAMPLE_ROWS: usize = 64;
/// Every OpenTSDB has put rows on multiples of ten minutes.
const BASE_STEP_SECS: u32 = 600;
/// The most buckets that are tried as the table's true number.
const MAX_GUESSED_BUCKETS: u32 = 1024;

pub(crate) async fn check(client: &Client, options: &Options) -> Result<()> {
    let (uids, data) = (client.table(&options.tables.uid), client.table(&options.tables.data));
    let widths = try_join_all(UidKind::ALL.map(|kind| check_width(&uids, kind, options)));
    let (_, sample) = try_join(widths, sample_rows(&data, &options.layout)).await?;
    let keys: Vec<&[u8]> = sample.iter().map(Row::key).collect();
    match better_salt(&options.layout, &keys) {
        None => Ok(()),
        Some(found) => Err(Error::Invalid(format!(
            "The rows of the HBase table '{}' were written with {}, but the settings have {}",
            options.tables.data,
            describe(found.salt),
            describe(options.layout.salt)
        ))),
    }
}

async fn check_width(table: &Table, kind: UidKind, options: &Options) -> Result<()> {
    let scan = Scan::new(Vec::new(), Vec::new()).column(NAME_FAMILY, kind.as_str().as_bytes()).limit(3);
    let rows = table.scan(scan).collect().await.map_err(storage)?;
    let configured = options.layout.widths.of(kind);
    match rows.first() {
        Some(first) if rows.iter().all(|row| row.key().len() != configured) => Err(Error::Invalid(format!(
            "The HBase table '{}' holds UIDs of {} bytes for {kind}, but {} is {configured}",
            options.tables.uid,
            first.key().len(),
            width_setting(kind)
        ))),
        _ => Ok(()),
    }
}

async fn sample_rows(table: &Table, layout: &Layout) -> Result<Vec<Row>> {
    let sample = async |scan: Scan| {
        let scan = scan.family(DATA_FAMILY).filter(Filter::All(vec![Filter::FirstKeyOnly, Filter::KeyOnly]));
        table.scan(scan.limit(SAMPLE_ROWS)).collect().await.map_err(storage)
    };
    // The rows of global annotations come first, and have no tags to tell anything by.
    let after_globals = layout.global_row_key(u32::MAX);
    let ends = [Scan::new(after_globals, Vec::new()), Scan::new(Vec::new(), Vec::new()).reversed()];
    let [first, last] = ends.map(sample);
    let (first, last) = try_join(first, last).await?;
    Ok([first, last].concat())
}

/// A layout with another salt that accounts for more of these keys. A few damaged keys fit none, and so refuse none.
fn better_salt(configured: &Layout, keys: &[&[u8]]) -> Option<Layout> {
    let explained = |layout: &Layout| {
        let fits = |key: &&&[u8]| {
            layout.parse(key).is_ok_and(|key| {
                key.base_secs % BASE_STEP_SECS == 0
                    && (key.is_global() || key.bucket == u64::from(layout.bucket_of(key.series().as_ref())))
            })
        };
        keys.iter().filter(fits).count()
    };
    let to_beat = explained(configured);
    if to_beat == keys.len() {
        return None;
    }
    let salts = (1..=8).flat_map(|width| (1..=MAX_GUESSED_BUCKETS).map(move |buckets| Some(Salt { width, buckets })));
    let candidates = [None].into_iter().chain(salts).map(|salt| Layout { salt, ..*configured });
    let scored = candidates.map(|layout| (explained(&layout), layout)).filter(|&(score, _)| score > to_beat);
    scored.min_by_key(|&(score, _)| std::cmp::Reverse(score)).map(|(_, layout)| layout)
}

fn describe(salt: Option<Salt>) -> String {
    match salt {
        None => "tsd.storage.salt.width=0".into(),
        Some(Salt { width, buckets }) => {
            format!("tsd.storage.salt.width={width} and tsd.storage.salt.buckets={buckets}")
        }
    }
}

#[cfg(test)]
mod tests {
    use tidemark_model::{SeriesKey, Tag, Uid};

    use super::*;

    fn layout(width: usize, buckets: u32) -> Layout {
        Layout { salt: (width > 0).then_some(Salt { width, buckets }), ..Layout::default() }
    }

    fn keys(layout: &Layout) -> Vec<Vec<u8>> {
        let series = |host| SeriesKey::new(Uid(1), vec![Tag { key: Uid(1), value: Uid(host) }]);
        (1..30).map(|host| layout.row_key(series(host).as_ref(), 1_356_998_400)).collect()
    }

    #[test]
    fn the_true_salt_is_named_and_only_it_is_accepted() {
        let layouts = [layout(0, 0), layout(1, 20), layout(1, 10), layout(2, 20), layout(6, 20)];
        for stored in &layouts {
            let keys = keys(stored);
            let keys: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
            for configured in &layouts {
                assert_eq!(better_salt(configured, &keys), Some(*stored).filter(|_| configured != stored));
            }
        }
    }

    #[test]
    fn a_damaged_key_refuses_nothing() {
        let keys = keys(&layout(1, 20));
        assert_eq!(better_salt(&layout(1, 20), &[&keys[0], b"junk", &keys[1]]), None);
    }
}
