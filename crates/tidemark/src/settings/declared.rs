//! Every setting, declared once. Loading, `/api/config` and `docs/configuration.md` all derive from this list.

use std::path::PathBuf;

use ipnet::IpNet;
use jiff::tz::TimeZone;
use tidemark_model::Period;

use super::Backend::{self, Embedded, HBase};
use super::ageing::{Age, AgeRule, RelativeError};
use super::declaration::{key, settings};
use super::value::{ByteSize, LogFormat, Mode};

settings! {
    section "Storage" {
        /// `embedded` or `hbase`. A data directory implies the first, and a ZooKeeper quorum the second.
        backend: Backend = key("tsd.storage.backend", "embedded");
        /// Where the embedded store keeps its files. Unset, it is `tidemark` in the user's data directory.
        data_dir: Option<PathBuf> = key("tsd.storage.data_dir", "").only(Embedded);
        /// Bytes of a metric's UID in TSUIDs and row keys, from 1 to 8. Unset, it is 3. On the embedded store it grows.
        metric_width: Option<usize> = key("tsd.storage.uid.width.metric", "").within(1, 8);
        /// The same, for tag keys.
        tag_key_width: Option<usize> = key("tsd.storage.uid.width.tagk", "").within(1, 8);
        /// The same, for tag values.
        tag_value_width: Option<usize> = key("tsd.storage.uid.width.tagv", "").within(1, 8);
    }

    section "Retention" {
        /// The age, such as `400d`, past which points are dropped.
        retention: Age = key("tsd.retention.max_age", "forever").only(Embedded);
        /// Other ages for some metrics, such as `debug.* 7d, billing.* forever`. The first pattern that matches applies.
        retention_by_metric: Vec<AgeRule<()>> = key("tsd.retention.by_metric", "").only(Embedded);
        /// Metrics to keep only as summaries past an age, with the interval of a summary, such as `sys.* 90d 1h`.
        summarise: Vec<AgeRule<Period>> = key("tsd.retention.summaries", "").only(Embedded);
        /// Metrics whose floats may be rounded past an age, with the error to allow, such as `sensor.* 30d 0.1%`.
        round: Vec<AgeRule<RelativeError>> = key("tsd.retention.rounding", "").only(Embedded);
    }

    section "Network" {
        /// The port for telnet and HTTP. With 0, the system picks one and the start-up line names it.
        port: u16 = key("tsd.network.port", "4242");
        /// The address to listen on; `0.0.0.0` is every interface. On HBase it must be given.
        bind: String = key("tsd.network.bind", "127.0.0.1");
        /// Threads that serve connections. Unset, there is one for each core.
        worker_threads: Option<usize> = key("tsd.network.worker_threads", "").within(1, 1024);
        /// Connections that may wait to be accepted.
        backlog: u32 = key("tsd.network.backlog", "3072").within(1, 1 << 20);
        /// Whether replies are sent without waiting to fill a packet.
        tcp_no_delay: bool = key("tsd.network.tcp_no_delay", "true");
        /// Whether the system probes quiet connections, to notice peers that have gone.
        keep_alive: bool = key("tsd.network.keep_alive", "true");
        /// Whether the port can be bound again straight after a stop.
        reuse_address: bool = key("tsd.network.reuse_address", "true");
        /// `rw`, or `ro` to serve no writes, or `wo` to serve no queries.
        mode: Mode = key("tsd.mode", "rw");
        /// Whether the routes under `/api` are served.
        enable_api: bool = key("tsd.core.enable_api", "true");
        /// Whether the web pages and the older routes outside `/api` are served.
        enable_ui: bool = key("tsd.core.enable_ui", "true");
        /// Whether `diediedie`, which stops the daemon, is left out.
        no_diediedie: bool = key("tsd.no_diediedie", "true");
        /// Whether a telnet sender is told when storage fails. Refused lines are always answered.
        telnet_return_errors: bool = key("tsd.rpc.telnet.return_errors", "true");
    }

    section "Writes" {
        /// Whether a point may bring a new metric.
        auto_create_metrics: bool = key("tsd.core.auto_create_metrics", "true").on_hbase("false");
        /// Whether a point may bring a new tag key.
        auto_create_tag_keys: bool = key("tsd.core.auto_create_tagks", "true");
        /// Whether a point may bring a new tag value.
        auto_create_tag_values: bool = key("tsd.core.auto_create_tagvs", "true");
        /// Characters that names may hold besides letters, digits and `-_./`.
        special_characters: String = key("tsd.core.tag.allow_specialchars", "");
        /// A request header whose value, `key=value`, is added as a tag to every point of an HTTP write.
        header_tag: Option<String> = key("tsd.http.header_tag", "");
        /// Memory for remembering series by their text, at about 30 bytes each. When it is full it starts afresh.
        series_cache_size: ByteSize = key("tsd.core.series_cache.size", "256MiB").within(1, 1 << 31);
    }

    section "Rollups and histograms" {
        /// The id of each histogram encoding, as JSON or a `.json` file. Unset, histograms are refused.
        histograms_config: Option<String> = key("tsd.core.histograms.config", "");
        /// Whether rollups and pre-aggregates are written and read.
        rollups_enabled: bool = key("tsd.rollups.enable", "false");
        /// The rollup intervals and the id of each function, as JSON or a `.json` file.
        rollups_config: Option<String> = key("tsd.rollups.config", "");
        /// Whether rollups that are not pre-aggregated get the aggregate tag too, with the raw value.
        rollups_tag_raw: bool = key("tsd.rollups.tag_raw", "false");
        /// The tag that names a pre-aggregate's function.
        rollups_tag_key: String = key("tsd.rollups.agg_tag_key", "_aggregate");
        /// The value of that tag for data that is not pre-aggregated.
        rollups_raw_tag_value: String = key("tsd.rollups.raw_agg_tag_value", "RAW");
        /// Whether `avg` and `dev`, which cannot be combined further, are refused as rollups.
        rollups_block_derived: bool = key("tsd.rollups.block_derived", "true");
        /// Whether the newest part of a rollup query, an interval's `delaySla`, is read from raw points.
        rollups_split_query: bool = key("tsd.rollups.split_query.enable", "false");
    }

    section "Queries" {
        /// The zone of dates that name none. Unset, it is the machine's.
        timezone: Option<TimeZone> = key("tsd.core.timezone", "");
        /// Whether a query may delete the points that it selects.
        allow_delete: bool = key("tsd.http.query.allow_delete", "false");
        /// Whether a filter may name tag values that were never written.
        skip_unresolved_tag_values: bool = key("tsd.query.skip_unresolved_tagvs", "false");
        /// Milliseconds that a query may run, or 0 for no limit.
        query_timeout_ms: u64 = key("tsd.query.timeout", "120000");
        /// Threads that heavy queries share. Unset, there is one for each core.
        query_threads: Option<usize> = key("tsd.query.threads", "").within(1, 1024);
        /// Series that a sub-query may read.
        query_max_series: usize = key("tsd.query.limits.series", "5000000").within(1, 1 << 31);
        /// Memory that all queries together may hold. Unset, it is a third of the machine's or the container's.
        query_total_memory: Option<ByteSize> = key("tsd.query.limits.total_memory", "");
        /// Memory that one query may hold. Unset, it is half of the total.
        query_memory: Option<ByteSize> = key("tsd.query.limits.memory", "");
        /// Stored points that a sub-query may read, or 0 for no limit.
        query_max_points: u64 = key("tsd.query.limits.data_points.default", "0");
        /// Whether a request may lift that limit, with `overrideDataPointLimit`.
        query_may_lift_points: bool = key("tsd.query.limits.data_points.allow_override", "false");
        /// Bytes that a sub-query may read, at ten to a point, or 0 for no limit.
        query_max_bytes: u64 = key("tsd.query.limits.bytes.default", "0");
        /// Whether a request may lift that limit, with `overrideByteLimit`.
        query_may_lift_bytes: bool = key("tsd.query.limits.bytes.allow_override", "false");
        /// A JSON file of limits for particular metrics, read at start-up: `[{"regex", "dataPointsLimit", "byteLimit"}]`.
        query_limit_overrides: Option<PathBuf> = key("tsd.query.limits.overrides.config", "");
    }

    section "Metadata" {
        /// Whether a new name gets a metadata record.
        realtime_uid_meta: bool = key("tsd.core.meta.enable_realtime_uid", "false");
        /// Whether a new series gets a metadata record.
        realtime_series_meta: bool = key("tsd.core.meta.enable_realtime_ts", "false");
        /// Whether written series are recorded in the metadata table.
        series_tracking: bool = key("tsd.core.meta.enable_tsuid_tracking", "false");
        /// Whether each series' points are counted in the metadata table.
        series_counting: bool = key("tsd.core.meta.enable_tsuid_incrementing", "false");
        /// Whether new series metadata is run through the trees.
        tree_processing: bool = key("tsd.core.tree.enable_processing", "false");
    }

    section "Limits" {
        /// Tags on one point.
        max_tags: usize = key("tsd.storage.max_tags", "32").within(1, 255);
        /// Bytes of a metric name, tag key or tag value.
        max_name_length: usize = key("tsd.limits.name_length", "1024").within(1, 16384);
        /// Series written to in the last hour or two, or 0 for no limit. Past it, only new series are refused.
        max_active_series: usize = key("tsd.limits.active_series", "10000000");
        /// A telnet line, and an HTTP request's line and headers together.
        max_line_size: ByteSize = key("tsd.limits.line_size", "64KiB").within(1024, 1 << 24);
        /// A request body as sent.
        max_body_size: ByteSize = key("tsd.limits.body_size", "64MiB");
        /// A request body once decompressed.
        max_inflated_size: ByteSize = key("tsd.limits.inflated_body_size", "64MiB");
        /// Whether chunked bodies, and those over 8KiB, are accepted.
        accept_chunked: bool = key("tsd.http.request.enable_chunked", "true");
        /// A lower limit for those bodies as sent.
        max_chunked_size: Option<ByteSize> = key("tsd.http.request.max_chunk", "");
        /// All request bodies in memory at once. Past it, one more goes on and the rest wait.
        max_body_memory: ByteSize = key("tsd.limits.body_memory", "128MiB");
        /// Open connections, or 0 for as many as the process may have files.
        max_connections: usize = key("tsd.core.connections.limit", "0");
        /// Seconds after which a silent connection is closed, or 0 for never.
        idle_timeout_secs: u64 = key("tsd.core.socket.timeout", "0");
        /// Seconds that a client may stall in the middle of an HTTP request, a reply or a TLS handshake.
        stall_timeout_secs: u64 = key("tsd.limits.stall_timeout", "60").within(1, 86400);
        /// Milliseconds that an HTTP write may wait for memory, or for storage. Past it, the reply is 503.
        write_timeout_ms: u64 = key("tsd.limits.write_timeout", "30000").within(1, 86_400_000);
        /// Queries in progress at once. Past it, further ones get 503.
        max_running_queries: usize = key("tsd.limits.running_queries", "256").within(1, 1 << 20);
    }

    section "Access" {
        /// A file of users and tokens, from `tsdb credential`. Set, it turns credentials on. Changes apply within a second.
        credentials_file: Option<PathBuf> = key("tsd.auth.credentials_file", "");
        /// Networks, such as `10.0.0.0/8`, that may write without credentials.
        collector_networks: Vec<IpNet> = key("tsd.auth.collector_networks", "");
        /// A PEM file of the certificate chain. Set, it turns TLS on, on the same port. Changes apply within a second.
        tls_certificate: Option<PathBuf> = key("tsd.tls.certificate", "");
        /// A PEM file of the certificate's private key.
        tls_key: Option<PathBuf> = key("tsd.tls.key", "").secret();
        /// Whether, with TLS on, plain connections are served too. Those from collector networks always are.
        tls_allow_plain: bool = key("tsd.tls.allow_plain", "false");
        /// Web origins whose pages may call the API, or `*` for all.
        cors_origins: Vec<String> = key("tsd.http.request.cors_domains", "");
        /// The request headers that those pages may send.
        cors_headers: String = key(
            "tsd.http.request.cors_headers",
            "Authorization, Content-Type, Accept, Origin, User-Agent, DNT, Cache-Control, X-Mx-ReqToken, Keep-Alive, \
             X-Requested-With, If-Modified-Since",
        );
        /// Host names by which browsers may reach the daemon, besides addresses, `localhost` and the machine's own name.
        allowed_hosts: Vec<String> = key("tsd.http.allowed_hosts", "");
    }

    section "Logs and statistics" {
        /// The least severe messages to log: `error`, `warn`, `info`, `debug` or `trace`.
        log_level: tracing::Level = key("tsd.log.level", "info");
        /// `text`, or `json` for one object a line.
        log_format: LogFormat = key("tsd.log.format", "text");
        /// Milliseconds after which a query is logged as slow.
        slow_query_ms: u64 = key("tsd.log.slow_query", "5000");
        /// Whether statistics carry the port as a tag.
        stats_with_port: bool = key("tsd.core.stats_with_port", "false");
        /// Whether statistics carry the tag `fqdn` in place of `host`.
        stats_canonical: bool = key("tsd.stats.canonical", "false");
    }

    section "HBase" {
        /// The ZooKeeper servers, as `host[:port]` with commas between.
        zookeeper_quorum: String = key("tsd.storage.hbase.zk_quorum", "localhost").only(HBase);
        /// HBase's node in ZooKeeper.
        zookeeper_base: String = key("tsd.storage.hbase.zk_basedir", "/hbase").only(HBase);
        /// HBase servers, as `host[:port]` with commas between, to ask in place of ZooKeeper. It needs HBase 2.5.
        hbase_registry: Option<String> = key("tsd.storage.hbase.registry", "").only(HBase);
        /// The table of points.
        data_table: String = key("tsd.storage.hbase.data_table", "tsdb").only(HBase);
        /// The table of names.
        uid_table: String = key("tsd.storage.hbase.uid_table", "tsdb-uid").only(HBase);
        /// The table of series metadata.
        meta_table: String = key("tsd.storage.hbase.meta_table", "tsdb-meta").only(HBase);
        /// The table of trees.
        tree_table: String = key("tsd.storage.hbase.tree_table", "tsdb-tree").only(HBase);
        /// Bytes of salt at the start of each row key.
        salt_width: usize = key("tsd.storage.salt.width", "0").within(0, 8).only(HBase);
        /// How many values the salt takes.
        salt_buckets: u32 = key("tsd.storage.salt.buckets", "20").within(1, 1 << 16).only(HBase);
        /// Whether the cells of a finished hour are merged into one.
        compaction: bool = key("tsd.storage.enable_compaction", "true").only(HBase);
        /// The name of that setting in OpenTSDB 1. Either turns compaction off.
        compaction_by_former_name: bool = key("tsd.feature.compactions", "true").only(HBase);
        /// Seconds between rounds of compaction.
        compaction_interval_secs: u64 = key("tsd.storage.compaction.flush_interval", "10").within(1, 3600).only(HBase);
        /// Rows that a round takes at least, if so many are waiting.
        compaction_min_rows: usize = key("tsd.storage.compaction.min_flush_threshold", "100").only(HBase);
        /// How many times in an hour the rounds would clear the waiting rows at their present pace.
        compaction_speed: u32 = key("tsd.storage.compaction.flush_speed", "2").within(1, 3600).only(HBase);
        /// Rows that may wait to be compacted. Any more stay as they are until a query reads them.
        compaction_max_rows: usize = key("tsd.storage.compaction.max_queue", "2000000").only(HBase);
        /// Whether points of a row that arrive together share a cell. Java daemons must then set `fix_duplicates`.
        pack_cells: bool = key("tsd.storage.hbase.pack_cells", "false").only(HBase);
        /// Whether points are appended to one cell for each row.
        appends: bool = key("tsd.storage.enable_appends", "false").only(HBase);
        /// Whether cells carry their point's time in place of the time of writing.
        use_point_timestamp: bool = key("tsd.storage.use_otsdb_timestamp", "false").only(HBase);
        /// Whether, with that setting, the larger of two values for one time wins, or the smaller.
        use_max_value: bool = key("tsd.storage.use_max_value", "true").only(HBase);
        /// Whether `tsdb fsck` keeps the last written of two points for one time, or the first. Queries read the last.
        fix_duplicates: bool = key("tsd.storage.fix_duplicates", "false").only(HBase);
        /// Whether new metrics get random UIDs, to spread them over regions.
        random_metric_uids: bool = key("tsd.core.uid.random_metrics", "false").only(HBase);
        /// Milliseconds that a call to HBase may take, retries included, before its request gets 503.
        hbase_timeout_ms: u64 = key("tsd.storage.hbase.timeout", "30000").within(100, 3_600_000).only(HBase);
        /// Cells that may wait for each table. When it is full, writers wait.
        hbase_write_buffer: ByteSize = key("tsd.storage.hbase.write_buffer", "8MiB").within(1 << 16, 1 << 29).only(HBase);
        /// Names of each kind that are kept in memory, at about 200 bytes each.
        cached_names: usize = key("tsd.storage.hbase.cached_names", "1000000").within(1000, 1 << 30).only(HBase);
        /// Scans that one query runs side by side. A salted table always gets one for each bucket.
        parallel_scans: usize = key("tsd.storage.hbase.parallel_scans", "4").within(1, 1024).only(HBase);
        /// Hours of a metric's newest data in which lookup, last value and cardinality look for series.
        lookback_hours: u32 = key("tsd.storage.hbase.lookback.hours", "168").within(2, 1 << 20).only(HBase);
        /// Rows after which they stop going further back. The two latest hours are always read.
        lookback_rows: u64 = key("tsd.storage.hbase.lookback.rows", "100000").within(1, u64::MAX).only(HBase);
        /// How the daemon logs in to HBase: `simple` or `kerberos`.
        hbase_mechanism: String = key("hbase.security.authentication", "simple").only(HBase);
        /// The user for simple authentication. Unset, it is the one who runs the daemon.
        hbase_user: Option<String> = key("hbase.security.simple.username", "").only(HBase);
        /// The Kerberos principal of HBase's servers, in which `_HOST` stands for each one's name.
        hbase_service_principal: Option<String> = key("hbase.kerberos.regionserver.principal", "").only(HBase);
        /// A keytab to log in with. Unset, the system's ticket cache is used.
        hbase_keytab: Option<PathBuf> = key("hbase.client.keytab.file", "").only(HBase);
        /// The principal to log in as. Unset, it is the keytab's first.
        hbase_principal: Option<String> = key("hbase.client.keytab.principal", "").only(HBase);
        /// The least protection to accept with Kerberos: `authentication`, `integrity` or `privacy`.
        hbase_protection: String = key("hbase.rpc.protection", "authentication").only(HBase);
    }
}
