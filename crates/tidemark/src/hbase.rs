//! The HBase back end, and how settings become its options.

use std::time::Duration;

use tidemark_hbase::rpc::{Authentication, Config, Kerberos, Protection, Registry};
pub use tidemark_hbase::*;
use tidemark_model::{Error, Result};
use tidemark_schema::{Duplicates, Layout, Salt};

use crate::{Mode, Settings};

impl Settings {
    /// The options of the HBase store that these settings describe.
    pub fn hbase_options(&self) -> Result<Options> {
        let compaction = Compaction {
            interval: Duration::from_secs(self.compaction_interval_secs),
            min_rows: self.compaction_min_rows,
            speed: self.compaction_speed,
            max_waiting_rows: self.compaction_max_rows,
            ..Compaction::default()
        };
        Ok(Options {
            client: self.hbase_client()?,
            tables: TableNames {
                data: self.data_table.clone(),
                uid: self.uid_table.clone(),
                meta: self.meta_table.clone(),
                tree: self.tree_table.clone(),
            },
            layout: Layout { widths: self.uid_widths().unwrap_or_default(), salt: self.salt()? },
            rollups: self.rollup_config()?,
            read_only: self.mode == Mode::ReadOnly,
            cells: self.cell_format()?,
            stamp_with_point_time: self.use_point_timestamp,
            duplicates: match (self.use_point_timestamp, self.use_max_value) {
                (false, _) => Duplicates::LastWritten,
                (true, true) => Duplicates::Largest,
                (true, false) => Duplicates::Smallest,
            },
            random_metric_uids: self.random_metric_uids,
            compaction: (self.compaction && self.compaction_by_former_name).then_some(compaction),
            cached_names: self.cached_names,
            parallel_scans: self.parallel_scans,
            lookback: Lookback { hours: self.lookback_hours, rows: self.lookback_rows },
        })
    }

    fn salt(&self) -> Result<Option<Salt>> {
        let (width, buckets) = (self.salt_width, self.salt_buckets);
        if width > 0 && u128::from(buckets) > 1 << (8 * width) {
            return Err(invalid(format!("tsd.storage.salt.buckets={buckets} needs more than {width} byte of salt")));
        }
        Ok((width > 0).then_some(Salt { width, buckets }))
    }

    fn cell_format(&self) -> Result<CellFormat> {
        match (self.pack_cells, self.appends) {
            (true, _) if self.appends || self.use_point_timestamp => Err(invalid(
                "tsd.storage.hbase.pack_cells goes with neither tsd.storage.enable_appends nor use_otsdb_timestamp",
            )),
            (true, _) => Ok(CellFormat::Packed),
            (false, true) => Ok(CellFormat::Appended),
            (false, false) => Ok(CellFormat::Single),
        }
    }

    fn hbase_client(&self) -> Result<Config> {
        let usual = Config::new(match &self.hbase_registry {
            Some(servers) => Registry::Rpc { servers: servers.clone() },
            None => {
                Registry::ZooKeeper { quorum: self.zookeeper_quorum.clone(), base_path: self.zookeeper_base.clone() }
            }
        });
        let operation_timeout = Duration::from_millis(self.hbase_timeout_ms);
        Ok(Config {
            authentication: self.hbase_authentication()?.unwrap_or(usual.authentication),
            operation_timeout,
            write_buffer_bytes: self.hbase_write_buffer.0,
            ..usual
        })
    }

    fn hbase_authentication(&self) -> Result<Option<Authentication>> {
        match self.hbase_mechanism.to_ascii_lowercase().as_str() {
            "simple" => return Ok(self.hbase_user.clone().map(|user| Authentication::Simple { user })),
            "kerberos" => {}
            other => {
                return Err(invalid(format!("hbase.security.authentication is `{other}`, not simple or kerberos")));
            }
        }
        let protection = match self.hbase_protection.to_ascii_lowercase().as_str() {
            "authentication" => Protection::Authentication,
            "integrity" => Protection::Integrity,
            "privacy" => Protection::Privacy,
            other => {
                return Err(invalid(format!(
                    "hbase.rpc.protection is `{other}`, not authentication, integrity or privacy"
                )));
            }
        };
        let service_principal = self.hbase_service_principal.clone();
        Ok(Some(Authentication::Kerberos(Kerberos {
            service_principal: service_principal
                .ok_or_else(|| invalid("Kerberos needs hbase.kerberos.regionserver.principal"))?,
            principal: self.hbase_principal.clone(),
            keytab: self.hbase_keytab.clone(),
            protection,
        })))
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Invalid(reason.into())
}
