//! `tsdb tsd`: the daemon.

use std::io::Write;
use std::pin::pin;
use std::process::ExitCode;

use anyhow::Context;
use tidemark::{Database, Settings};
use tidemark_server::{Server, logging};
use tidemark_tools::ConfigFlags;
use tokio::signal::unix::{SignalKind, signal};

use crate::demo::{self, Demo};

#[derive(clap::Args)]
pub struct Args {
    /// Serve a made-up fleet from a temporary store, which is removed on exit
    #[arg(long, conflicts_with_all = ["config", "data_dir", "zkquorum", "read_only"])]
    demo: bool,
    /// The port for telnet and HTTP; 0 picks a free one [default: 4242]
    #[arg(long, value_name = "NUMBER")]
    port: Option<String>,
    /// The address to listen on; 0.0.0.0 is every interface [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<String>,
    /// Let points bring new metrics, on HBase too
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    auto_metric: Option<String>,
    /// Serve no writes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    read_only: Option<bool>,
    /// Serve no web pages
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    disable_ui: Option<bool>,
    /// Serve nothing under /api
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    disable_api: Option<bool>,
    /// Threads that serve connections [default: one for each core]
    #[arg(long, value_name = "NUMBER")]
    worker_threads: Option<String>,
    /// Connections that may wait to be accepted
    #[arg(long, value_name = "NUMBER")]
    backlog: Option<String>,
    /// The most open connections
    #[arg(long, value_name = "NUMBER")]
    max_connections: Option<String>,
    /// Tag statistics with the port
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    statswport: Option<String>,
    // OpenTSDB's start scripts pass these. Start-up says that they have no effect.
    #[arg(long, hide = true)]
    staticroot: Option<String>,
    #[arg(long, hide = true)]
    cachedir: Option<String>,
    #[arg(long, hide = true)]
    async_io: Option<String>,
    #[arg(long, hide = true)]
    flush_interval: Option<String>,
    #[command(flatten)]
    config: ConfigFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let demo = args.demo.then(Demo::new).transpose()?;
    let config = match &demo {
        Some(demo) => args.config.with_file(demo.settings_file()),
        None => args.config,
    };
    let settings = config.load(&[
        ("tsd.storage.data_dir", demo.as_ref().map(Demo::data_dir)),
        ("tsd.network.port", args.port),
        ("tsd.network.bind", args.bind),
        ("tsd.core.auto_create_metrics", args.auto_metric),
        ("tsd.mode", args.read_only.map(|read_only| if read_only { "ro" } else { "rw" }.into())),
        ("tsd.core.enable_ui", args.disable_ui.map(|disabled| (!disabled).to_string())),
        ("tsd.core.enable_api", args.disable_api.map(|disabled| (!disabled).to_string())),
        ("tsd.network.worker_threads", args.worker_threads),
        ("tsd.network.backlog", args.backlog),
        ("tsd.core.connections.limit", args.max_connections),
        ("tsd.core.stats_with_port", args.statswport),
        ("tsd.http.staticroot", args.staticroot),
        ("tsd.http.cachedir", args.cachedir),
        ("tsd.network.async_io", args.async_io),
        ("tsd.storage.flush_interval", args.flush_interval),
    ])?;
    logging::init(&settings);
    if let Some(file) = settings.file() {
        tracing::info!("Settings are from {}", file.display());
    }
    for warning in settings.warnings() {
        tracing::warn!("{warning}");
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = settings.worker_threads {
        runtime.worker_threads(threads);
    }
    let (runtime, is_on_hbase) =
        (runtime.thread_name("connections").enable_all().build()?, settings.data_directory().is_none());
    let served = runtime.block_on(serve(settings, demo.is_some()));
    if is_on_hbase {
        // All that can be left is a thread that waits for a silent name server or KDC.
        runtime.shutdown_background();
    }
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(settings: Settings, is_demo: bool) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Operators send SIGHUP to reload credentials. Those reload by themselves, and it must not kill the daemon.
    let _hang_up = signal(SignalKind::hangup())?;
    let mut signalled = pin!(async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });
    let db = tokio::select! {
        db = Database::open(settings) => db?,
        () = &mut signalled => return Ok(()),
    };
    let served = async {
        let server = Server::bind(db.clone()).await?.on_command(tidemark_tools::serve);
        if is_demo {
            demo::start(&db, server.address()).await.context("cannot fill the demo's store")?;
        }
        announce(&server, db.settings());
        server.run(signalled).await;
        anyhow::Ok(())
    };
    let served = served.await;
    db.close().await.context("cannot close the store")?;
    served.inspect(|()| tracing::info!("Stopped"))
}

/// The start-up line goes to standard output at any log level, since scripts wait for it.
fn announce(server: &Server, settings: &Settings) {
    let store = match settings.data_directory() {
        Some(directory) => format!("data in {}", directory.display()),
        None => format!("data in HBase at {}", settings.zookeeper_quorum),
    };
    let scheme = if settings.tls_certificate.is_some() { "https" } else { "http" };
    let reach = if server.address().ip().is_loopback() { "; for other machines too, add --bind=0.0.0.0" } else { "" };
    let (version, address) = (env!("CARGO_PKG_VERSION"), server.address());
    // A closed output is no reason not to serve.
    let _ = writeln!(std::io::stdout(), "Tidemark {version} is listening on {scheme}://{address} ({store}){reach}");
}
