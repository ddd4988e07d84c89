//! The UID table. Each name has two cells: `id:<kind>` in the row of the name, and `name:<kind>` in the row of its UID.

mod assign;
mod edit;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use tidemark_hbase_rpc::{Client, Get, Scan, Table};
use tidemark_model::{Error, Name, Result, Statistic, Uid, UidKind};

pub(crate) use self::assign::width_setting;
use crate::Options;
use crate::counters::Counter;
use crate::rows::{ID_FAMILY, NAME_FAMILY, after_prefix, storage};

/// The row that holds the highest UID of each kind.
pub(crate) const COUNTER_ROW: &[u8] = &[0];
/// HBase's limit on a row key.
const MAX_NAME_BYTES: usize = i16::MAX as usize;

/// The names of all kinds.
pub(crate) struct Names([Dictionary; 3]);

/// The names of one kind. Only mappings that exist are cached, since another daemon may add one at any time.
pub(crate) struct Dictionary {
    table: Table,
    kind: UidKind,
    width: usize,
    max_uid: Uid,
    draws_at_random: bool,
    uids: Cache<Name, Uid>,
    names: Cache<Uid, Name>,
    /// Held for every change, so that connections which meet a new name together spend one UID on it.
    changing: tokio::sync::Mutex<()>,
    hits: Counter,
    misses: Counter,
    /// UIDs that were reserved in vain because another daemon was quicker.
    races_lost: Counter,
}

impl Names {
    pub(crate) fn new(client: &Client, options: &Options) -> Self {
        Self(UidKind::ALL.map(|kind| Dictionary {
            table: client.table(&options.tables.uid),
            kind,
            width: options.layout.widths.of(kind),
            max_uid: options.layout.widths.max_uid(kind),
            draws_at_random: options.random_metric_uids && kind == UidKind::Metric,
            uids: Cache::new(options.cached_names),
            names: Cache::new(options.cached_names),
            changing: tokio::sync::Mutex::default(),
            hits: Counter::default(),
            misses: Counter::default(),
            races_lost: Counter::default(),
        }))
    }

    pub(crate) fn of(&self, kind: UidKind) -> &Dictionary {
        &self.0[kind as usize]
    }

    pub(crate) fn drop_caches(&self) {
        self.0.iter().for_each(Dictionary::drop_caches);
    }

    pub(crate) fn statistics(&self) -> impl Iterator<Item = Statistic> {
        self.0.iter().flat_map(|dictionary| {
            [
                ("uid.cache-hit", dictionary.hits.get()),
                ("uid.cache-miss", dictionary.misses.get()),
                ("uid.cache-size", (dictionary.uids.len() + dictionary.names.len()) as u64),
                ("uid.races-lost", dictionary.races_lost.get()),
            ]
            .map(|(name, value)| Statistic::new(name, value).tag("kind", dictionary.kind.as_str()))
        })
    }
}

impl Dictionary {
    pub(crate) async fn uids(&self, names: &[&str]) -> Result<Vec<Option<Uid>>> {
        let mut uids: Vec<Option<Uid>> = names.iter().map(|&name| self.uids.get(name)).collect();
        let missing = self.missing(names, &uids);
        if !missing.is_empty() {
            let stored = self.read_uids(&missing).await?;
            stored.iter().for_each(|(&name, &uid)| self.uids.insert(name.into(), uid));
            uids.iter_mut().zip(names).for_each(|(uid, name)| *uid = uid.or_else(|| stored.get(name).copied()));
        }
        Ok(uids)
    }

    pub(crate) async fn names(&self, uids: &[Uid]) -> Result<Vec<Option<Name>>> {
        let mut names: Vec<Option<Name>> = uids.iter().map(|uid| self.names.get(uid)).collect();
        let missing = self.missing(uids, &names);
        if !missing.is_empty() {
            let stored = self.read_names(&missing).await?;
            stored.iter().for_each(|(&uid, name)| self.names.insert(uid, name.clone()));
            for (name, uid) in names.iter_mut().zip(uids).filter(|(name, _)| name.is_none()) {
                *name = stored.get(uid).cloned();
            }
        }
        Ok(names)
    }

    /// The distinct keys that the cache had no answer for.
    fn missing<K: Copy + Ord, V>(&self, keys: &[K], cached: &[Option<V>]) -> Vec<K> {
        let mut missing: Vec<K> =
            keys.iter().zip(cached).filter(|(_, hit)| hit.is_none()).map(|(&key, _)| key).collect();
        self.hits.add(keys.len() - missing.len());
        self.misses.add(missing.len());
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// The UIDs that the table holds now for these names.
    async fn read_uids<'a>(&self, names: &[&'a str]) -> Result<HashMap<&'a str, Uid>> {
        let storable = names.iter().filter_map(|&name| Some((name, self.name_row(name).ok()?)));
        let (names, gets): (Vec<_>, Vec<_>) =
            storable.map(|(name, row)| (name, Get::new(row).column(ID_FAMILY, self.column()))).unzip();
        let rows = self.table.get(&gets).await.map_err(storage)?;
        let found = names.into_iter().zip(&rows).filter_map(|(name, row)| Some((name, row.cells().next()?.value)));
        found.map(|(name, bytes)| Ok((name, self.read_uid(name, bytes)?))).collect()
    }

    /// The names that the table holds now for these UIDs.
    async fn read_names(&self, uids: &[Uid]) -> Result<HashMap<Uid, Name>> {
        let uids: Vec<Uid> = uids.iter().copied().filter(|&uid| uid <= self.max_uid).collect();
        let gets: Vec<Get> =
            uids.iter().map(|&uid| Get::new(self.uid_row(uid)).column(NAME_FAMILY, self.column())).collect();
        let rows = self.table.get(&gets).await.map_err(storage)?;
        Ok(uids
            .into_iter()
            .zip(&rows)
            .filter_map(|(uid, row)| Some((uid, from_latin1(row.cells().next()?.value))))
            .collect())
    }

    pub(crate) async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<(Name, Uid)>> {
        let Some(prefix) = to_latin1(prefix).filter(|prefix| limit > 0 && prefix.len() <= MAX_NAME_BYTES) else {
            return Ok(Vec::new());
        };
        let start = match after {
            None => [COUNTER_ROW, &[0]].concat(),
            Some(after) => {
                let storable: Vec<u8> = after.chars().map_while(|letter| u8::try_from(letter).ok()).collect();
                if storable.len() == after.chars().count() {
                    [&storable[..], &[0]].concat()
                } else {
                    // Its next letter follows all of Latin-1.
                    after_prefix(storable)
                }
            }
        };
        let stop = after_prefix(prefix.clone());
        if start.is_empty() || (!stop.is_empty() && start >= stop) {
            return Ok(Vec::new());
        }
        let scan = Scan::new(start.max(prefix), stop).column(ID_FAMILY, self.column()).limit(limit);
        let rows = self.table.scan(scan).collect().await.map_err(storage)?;
        let cells = rows.iter().flat_map(|row| row.cells()).filter(|cell| cell.row != COUNTER_ROW);
        cells
            .map(|cell| {
                let name = from_latin1(cell.row);
                self.read_uid(&name, cell.value).map(|uid| (name, uid))
            })
            .collect()
    }

    pub(crate) async fn highest(&self) -> Result<Uid> {
        let rows = self.table.get(&[Get::new(COUNTER_ROW).column(ID_FAMILY, self.column())]).await.map_err(storage)?;
        let counter = rows.iter().flat_map(|row| row.cells()).next();
        // Attempts that found no UID left have counted on.
        Ok(counter.map_or(Uid(0), |cell| Uid::from_bytes(cell.value)).min(self.max_uid))
    }

    pub(crate) fn drop_caches(&self) {
        self.uids.clear();
        self.names.clear();
    }

    fn column(&self) -> &'static [u8] {
        self.kind.as_str().as_bytes()
    }

    /// The key of a name's row, which is also how the row of its UID spells it.
    fn name_row(&self, name: &str) -> Result<Vec<u8>> {
        let refuse =
            |reason| Error::Invalid(format!("HBase cannot hold the {} name '{name:.200}': {reason}", self.kind));
        match to_latin1(name) {
            None => Err(refuse("OpenTSDB's tables keep names in Latin-1")),
            Some(row) if row.is_empty() || row == COUNTER_ROW => Err(refuse("it is empty")),
            Some(row) if row.len() > MAX_NAME_BYTES => Err(refuse("it is longer than a row key may be")),
            Some(row) => Ok(row),
        }
    }

    fn uid_row(&self, uid: Uid) -> Vec<u8> {
        let mut row = Vec::with_capacity(self.width);
        uid.write(self.width, &mut row);
        row
    }

    fn read_uid(&self, name: &str, bytes: &[u8]) -> Result<Uid> {
        let Self { kind, width, .. } = self;
        (bytes.len() == *width).then(|| Uid::from_bytes(bytes)).ok_or_else(|| {
            Error::Corrupt(format!("The UID of {kind} '{name}' has {} bytes, but {width} are configured", bytes.len()))
        })
    }
}

pub(crate) fn to_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|letter| u8::try_from(letter).ok()).collect()
}

pub(crate) fn from_latin1(bytes: &[u8]) -> Name {
    bytes.iter().copied().map(char::from).collect::<String>().into()
}
