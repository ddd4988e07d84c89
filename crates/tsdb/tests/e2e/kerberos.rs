//! The daemon on an HBase that MIT's KDC secures.

use tidemark_testcluster::Cluster;

use crate::harness::{Tsd, tsdb};

/// 2024-01-01, in seconds.
const T: usize = 1_704_067_200;
/// Enough that requests and replies span several wrapped tokens.
const POINTS: usize = 3_000;

#[test]
fn logs_in_from_a_keytab_at_every_protection_level() {
    let cluster = Cluster::with_kerberos(&["hbase.rpc.protection=authentication,integrity,privacy"]);
    let krb5_conf = cluster.dir().join("krb5.conf");
    let login = [
        format!("tsd.storage.hbase.zk_quorum={}", cluster.quorum()),
        format!("hbase.client.keytab.file={}", cluster.dir().join("tsd.keytab").display()),
        "hbase.client.keytab.principal=tsd@TEST".into(),
        "hbase.security.authentication=kerberos".into(),
        "hbase.kerberos.regionserver.principal=hbase/_HOST@TEST".into(),
        "tsd.storage.hbase.timeout=120000".into(),
    ];
    let init_tables = |change: &str| {
        let settings = login.iter().map(String::as_str).chain([change]).map(|setting| format!("--set={setting}"));
        let output = tsdb().env("KRB5_CONFIG", &krb5_conf).arg("init-tables").args(settings).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    };
    assert_eq!(init_tables("hbase.rpc.protection=privacy"), Ok(()));

    for level in ["authentication", "integrity", "privacy"] {
        let own = [format!("KRB5_CONFIG={}", krb5_conf.display()), format!("hbase.rpc.protection={level}")];
        let settings = login.iter().chain(&own).map(String::as_str).chain(["tsd.core.auto_create_metrics=true"]);
        let daemon = Tsd::start(&settings.collect::<Vec<_>>());
        daemon.put(&(0..POINTS).map(|second| format!("{level} {} 2 a=b\n", T + second)).collect::<String>());
        let total = daemon.get(&format!("/api/query?start={T}&end={}&m=sum:0all-sum:{level}&arrays", T + POINTS)).ok();
        assert_eq!(total[0]["dps"][0][1].as_f64(), Some(2.0 * POINTS as f64), "{level}");
    }

    let unsecured = format!("tsd.storage.hbase.zk_quorum={}", Cluster::shared().quorum());
    for (mistake, cause) in [
        ("hbase.security.authentication=simple", "Authentication is required"),
        ("hbase.client.keytab.file=missing.keytab", "missing.keytab: No such file"),
        ("hbase.client.keytab.principal=nobody@TEST", "no valid key for nobody@TEST"),
        ("hbase.kerberos.regionserver.principal=other/_HOST@TEST", "other/localhost@TEST not found"),
        (&unsecured, "the server does not use Kerberos"),
    ] {
        let message = init_tables(mistake).unwrap_err();
        assert!(message.contains("cannot authenticate to HBase") && message.contains(cause), "{mistake}: {message}");
    }
}
