//! Creates the tables.

use tidemark_hbase_rpc::{self as rpc, Client, Family};
use tidemark_model::Result;

use crate::rows::{DATA_FAMILY, ID_FAMILY, NAME_FAMILY, storage};
use crate::{Options, layout_check};

/// What to choose for tables that do not exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTables {
    /// HBase's name of a codec that its servers have, such as `SNAPPY`, `GZ` or `NONE`.
    pub compression: String,
    /// How long HBase keeps the cells of the data table, counted from when they are written. `None` is for ever.
    pub ttl_secs: Option<u32>,
}

/// What [`create_tables`] did about a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableState {
    /// It made the table, in this many regions.
    Created {
        /// One for each salt bucket, in a table of points.
        regions: usize,
    },
    /// It found the table and left it as it was.
    Existed,
}

/// Creates those of OpenTSDB's four tables, and of the configured rollup tables, that are missing.
pub async fn create_tables(options: &Options, new: &NewTables) -> Result<Vec<(String, TableState)>> {
    let Options { tables, layout, .. } = options;
    let by_bucket: Vec<Vec<u8>> = (1..layout.buckets()).map(|bucket| layout.bucket_prefix(bucket)).collect();
    let mut wanted = vec![
        (&tables.data, &[DATA_FAMILY][..], &by_bucket[..]),
        (&tables.uid, &[ID_FAMILY, NAME_FAMILY], &[]),
        (&tables.tree, &[DATA_FAMILY], &[]),
        (&tables.meta, &[NAME_FAMILY], &[]),
    ];
    for interval in options.rollups.iter().flat_map(|rollups| rollups.intervals()) {
        let own_table = Some(&interval.table).filter(|_| !interval.is_default);
        for name in own_table.into_iter().chain([&interval.pre_aggregate_table]) {
            if wanted.iter().all(|&(listed, ..)| listed != name) {
                wanted.push((name, &[DATA_FAMILY], &by_bucket));
            }
        }
    }

    let client = Client::new(options.client.clone());
    let create = async |&(name, families, split_keys): &(&String, &[&[u8]], &[Vec<u8>])| {
        let ttl_secs = new.ttl_secs.filter(|_| *name == tables.data);
        let families: Vec<Family> = families.iter().map(|name| family(name, &new.compression, ttl_secs)).collect();
        let state = match client.admin().create_table(name, &families, split_keys).await {
            Ok(()) => TableState::Created { regions: split_keys.len() + 1 },
            Err(rpc::Error::TableExists(_)) => TableState::Existed,
            Err(error) => return Err(storage(error)),
        };
        Ok((name.clone(), state))
    };
    let mut creations = Vec::new();
    wanted.iter().for_each(|table| creations.push(create(table)));
    let states = futures::future::try_join_all(creations).await?;
    layout_check::check(&client, options).await?;
    Ok(states)
}

fn family(name: &[u8], compression: &str, ttl_secs: Option<u32>) -> Family {
    let fixed =
        [("VERSIONS", "1"), ("BLOOMFILTER", "ROW"), ("DATA_BLOCK_ENCODING", "DIFF"), ("COMPRESSION", compression)];
    let mut attributes: Vec<_> = fixed.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    attributes.extend(ttl_secs.map(|seconds| ("TTL".to_owned(), seconds.to_string())));
    Family { name: String::from_utf8_lossy(name).into_owned(), attributes }
}
