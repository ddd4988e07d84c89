use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use tidemark_hbase_rpc::{Admin, Client, Config, Result};

use crate::process::{TEST_RUN, free_port, output, script};
use crate::{Server, Tables};

const MASTER_IS_READY: &str = "Master has completed initialization";

/// A running HBase.
pub struct Cluster {
    quorum: String,
    dir: PathBuf,
    /// Empty for the shared cluster, which belongs to the test run.
    servers: Vec<Server>,
    _scratch: Option<TempDir>,
}

impl Cluster {
    /// The HBase, with two region servers, that all tests share. It lives as long as the process that
    /// `TIDEMARK_TEST_RUN` names, or else this one.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(|| {
            let mut command = script("local-hbase");
            command.envs(std::env::var_os(TEST_RUN).map(|run| (TEST_RUN, run)));
            let answer = output(command.args(["shared", "--dir"]));
            let (quorum, dir) = answer.split_once('\n').expect("a quorum and a directory");
            Self { quorum: quorum.into(), dir: dir.into(), servers: Vec::new(), _scratch: None }
        })
    }

    /// An HBase of the caller's own, in one process, with these `name=value` properties.
    pub fn start(properties: &[&str]) -> Self {
        let mut cluster = Self::empty();
        cluster.start_coordinator("hbase", properties).wait_until_logged(MASTER_IS_READY);
        cluster
    }

    /// The same, secured by a KDC. Its [`Self::dir`] holds `krb5.conf`, and `tsd.keytab` for `tsd@TEST`. The servers
    /// are `hbase/localhost@TEST`.
    pub fn with_kerberos(properties: &[&str]) -> Self {
        output(script("need").args(["krb5kdc", "krb5-kdc", "krb5-admin-server"]));
        let mut cluster = Self::empty();
        let port = free_port();
        let mut kdc = cluster.spawn("kdc", port, [port.to_string()]);
        kdc.wait_until_listening();
        cluster.servers.push(kdc);
        cluster.start_coordinator("hbase", properties).wait_until_logged(MASTER_IS_READY);
        cluster
    }

    /// An HBase whose region servers are processes that the caller can stop.
    pub fn distributed(region_servers: usize, properties: &[&str]) -> (Self, Vec<Server>) {
        let mut cluster = Self::empty();
        cluster.start_coordinator("zookeeper", properties).wait_until_listening();
        let mut master = cluster.spawn("master", 0, []);
        let mut region_servers: Vec<_> = (0..region_servers).map(|_| cluster.spawn_region_server()).collect();
        master.wait_until_logged(MASTER_IS_READY);
        cluster.servers.push(master);
        region_servers.iter_mut().for_each(|server| cluster.wait_until_joined(server));
        (cluster, region_servers)
    }

    /// Adds a region server to a [`Self::distributed`] cluster. Its address is `localhost` and its port.
    pub fn start_region_server(&self) -> Server {
        let mut server = self.spawn_region_server();
        self.wait_until_joined(&mut server);
        server
    }

    /// Sends a signal, such as `STOP` or `CONT`, to a cluster of the caller's own.
    pub fn signal(&self, name: &str) {
        self.servers.iter().for_each(|server| server.signal(name));
    }

    /// Its ZooKeeper's host and port.
    pub fn quorum(&self) -> &str {
        &self.quorum
    }

    /// Where its data, settings and logs are.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// How to reach it, with the patience that a busy test machine calls for.
    pub fn config(&self) -> Config {
        Config { operation_timeout: Duration::from_secs(300), ..Config::zookeeper(&self.quorum) }
    }

    /// Creates OpenTSDB's four tables under names of their own.
    pub fn tables(&self) -> Tables {
        let tables = Tables::unique();
        self.administer(async |admin| tables.create(admin).await);
        tables
    }

    /// The settings that put a daemon of either kind on these tables.
    pub fn settings(&self, tables: &Tables) -> Vec<(String, String)> {
        let settings = [
            ("zk_quorum", &self.quorum),
            ("data_table", &tables.data),
            ("uid_table", &tables.uid),
            ("tree_table", &tables.tree),
            ("meta_table", &tables.meta),
        ];
        settings.map(|(key, value)| (format!("tsd.storage.hbase.{key}"), value.clone())).into()
    }

    /// The same, each as `name=value`.
    pub fn assignments(&self, tables: &Tables) -> Vec<String> {
        self.settings(tables).into_iter().map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Starts Java OpenTSDB on the tables, with these further `name=value` settings. It creates new metrics.
    pub fn opentsdb(&self, tables: &Tables, settings: &[&str]) -> Server {
        let port = free_port();
        let placement = self.assignments(tables);
        let arguments = [port.to_string()].into_iter().chain(placement).chain(settings.iter().map(|&s| s.to_owned()));
        let mut daemon = self.spawn("tsd", port, arguments);
        daemon.wait_until_listening();
        daemon
    }

    /// Runs one of Java OpenTSDB's tools, such as `TextImporter`, on the tables, and returns what it prints.
    pub fn opentsdb_tool(&self, tables: &Tables, class: &str, arguments: &[&str]) -> String {
        let placement = [format!("--table={}", tables.data), format!("--uidtable={}", tables.uid)];
        output(self.command("tsdb").arg(class).args(placement).args(arguments))
    }

    fn empty() -> Self {
        let scratch = tempfile::Builder::new().prefix("tidemark-hbase-").tempdir().expect("a scratch directory");
        Self { quorum: String::new(), dir: scratch.path().into(), servers: Vec::new(), _scratch: Some(scratch) }
    }

    /// Starts the process that holds ZooKeeper.
    fn start_coordinator(&mut self, part: &str, properties: &[&str]) -> &mut Server {
        let port = free_port();
        self.quorum = format!("127.0.0.1:{port}");
        let arguments = [port.to_string()].into_iter().chain(properties.iter().map(|&property| property.to_owned()));
        let server = self.spawn(part, port, arguments);
        self.servers.push_mut(server)
    }

    fn spawn_region_server(&self) -> Server {
        let port = free_port();
        self.spawn("regionserver", port, [format!("hbase.regionserver.port={port}")])
    }

    fn wait_until_joined(&self, server: &mut Server) {
        let address = format!("localhost:{}", server.port());
        server.wait_until(|_| self.administer(async |admin| admin.servers().await).contains(&address));
    }

    fn command(&self, part: &str) -> Command {
        let mut command = script("local-hbase");
        command.arg(part).arg(&self.dir);
        command
    }

    fn spawn(&self, part: &str, port: u16, arguments: impl IntoIterator<Item = String>) -> Server {
        Server::spawn(self.command(part).args(arguments), port, self.dir.join(format!("{part}-{port}.log")))
    }

    /// Runs on a thread of its own, because the caller's may be inside a runtime already.
    fn administer<T: Send>(&self, work: impl AsyncFnOnce(&Admin) -> Result<T> + Send) -> T {
        let config = self.config();
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            runtime.block_on(work(&Client::new(config).admin()))
        };
        std::thread::scope(|scope| scope.spawn(run).join()).expect("no panic").expect("HBase answers")
    }
}
