//! OpenTSDB's keys that have no setting here, and what start-up says of each.

/// Keys that load Java code when they are on, and what replaces that code. To run without it could let in whom it
/// kept out, or drop what it passed on, so start-up stops.
pub(super) const PLUGINS: &[(&str, &str)] = &[
    ("tsd.core.authentication.enable", "set tsd.auth.credentials_file"),
    ("tsd.timeseriesfilter.enable", "set tsd.limits.active_series, or turn off tsd.core.auto_create_metrics"),
    ("tsd.uidfilter.enable", "turn off the tsd.core.auto_create_* settings and assign names with `tsdb uid assign`"),
    ("tsd.search.enable", "/api/search works without a plugin"),
    ("tsd.core.meta.cache.enable", "series metadata is cached without a plugin"),
    ("tsd.core.storage_exception_handler.enable", "a failed HTTP write gets 503, so that its sender keeps the points"),
    ("tsd.rtpublisher.enable", "have collectors, or a relay in front of the daemon, send the second copy"),
    ("tsd.startup.enable", "register the daemon from its service manager, once /ready answers"),
    ("tsd.rpc.plugins", "send that protocol to a relay that speaks `put`"),
    ("tsd.http.rpc.plugins", "serve those routes from a proxy in front of the daemon"),
];

/// Keys that have no effect, and why. One that ends in a dot stands for all that begin with it.
pub(super) const NEEDLESS: &[(&[&str], &str)] = &[
    (&["tsd.http.staticroot", "tsd.ui.noexport"], "the web pages are built in"),
    (&["tsd.http.cachedir", "tsd.gnuplot.options.allowlist"], "graphs are drawn in memory, without gnuplot"),
    (
        &[
            "tsd.core.plugin_path",
            "tsd.core.authentication.plugin",
            "tsd.core.meta.cache.plugin",
            "tsd.core.storage_exception_handler.plugin",
            "tsd.timeseriesfilter.",
            "tsd.uidfilter.",
            "tsd.search.",
            "tsd.rtpublisher.",
            "tsd.startup.",
            "tsd.addins.",
        ],
        "Java plugins are not loaded",
    ),
    (&["tsd.http.show_stack_trace"], "errors name their cause and have no stack trace"),
    (&["tsd.network.async_io"], "connections are always served asynchronously"),
    (&["tsd.core.bulk.allow_out_of_order_timestamps"], "points are always accepted in any order"),
    (&["tsd.storage.repair_appends", "tsd.core.repair_appends"], "appended points are put in order as they are read"),
    (&["tsd.storage.flush_interval", "tsd.core.flushinterval"], "writes are sent to storage as they arrive"),
    (&["tsd.storage.compaction."], "compaction paces itself"),
    (&["tsd.query.allow_simultaneous_duplicates"], "equal queries may always run side by side"),
    (&["tsd.query.limits.overrides.interval"], "the overrides are read at start-up"),
    (
        &[
            "tsd.query.enable_fuzzy_filter",
            "tsd.query.filter.expansion_limit",
            "tsd.query.multi_get.",
            "tsd.storage.hbase.scanner.maxNumRows",
            "tsd.storage.hbase.prefetch_meta",
            "tsd.storage.get_date_tiered_compaction_start",
        ],
        "each query chooses how to read its rows",
    ),
    (
        &["tsd.core.preload_uid_cache", "tsd.core.preload_uid_cache.", "tsd.uid.lru.", "tsd.uid.use_mode"],
        "names are fetched in batches into a bounded cache",
    ),
    (&["tsd.logback."], "logs go to standard error; see tsd.log.level and tsd.log.format"),
    (&["tsd.process.pid."], "the daemon stays in the foreground, for a service manager to watch"),
    (&["hbase.security.auth.enable"], "hbase.security.authentication alone says how to log in"),
    (&["hbase.sasl.clientconfig"], "Kerberos logs in with hbase.client.keytab.file, or the system's ticket cache"),
    (&["hbase.", "asynchbase."], "it tunes the Java client of HBase"),
];

/// Why a key has no effect, if it is one of OpenTSDB's.
pub(super) fn why_needless(key: &str) -> Option<&'static str> {
    let covers = |listed: &&str| if listed.ends_with('.') { key.starts_with(listed) } else { key == *listed };
    NEEDLESS.iter().find(|(keys, _)| keys.iter().any(covers)).map(|(_, why)| *why)
}
