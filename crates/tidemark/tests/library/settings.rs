//! Loading `opentsdb.conf`.

use std::fmt::Write;

use tidemark::{Backend, ByteSize, Settings, SettingsError};

fn load(content: impl AsRef<[u8]>, overrides: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, content).expect("writing");
    let overrides: Vec<_> = overrides.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    Settings::load(Some(file.path()), &overrides)
}

fn refusal(content: &str) -> String {
    load(content, &[]).expect_err("it is refused").to_string()
}

#[test]
fn a_file_gives_the_same_settings_however_it_was_saved() {
    let clean = "tsd.network.port = 4343\ntsd.storage.data_dir = /srv/données\ntsd.http.query.allow_delete = true\n";
    let expected = load(clean, &[]).unwrap().shown();
    assert_eq!((&*expected["tsd.network.port"], &*expected["tsd.storage.data_dir"]), ("4343", "/srv/données"));
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', " \t\n\n  ").replace("true", "YES").into_bytes(),
        clean.replace(" = ", ":").replace('é', "\\u00e9").trim_end().into(),
        clean.replace("= ", "\\\n   ").into_bytes(),
        [b"# caf\xe9, in Latin-1\n! too\ntsd.network.bind =\n", clean.as_bytes()].concat(),
        utf16,
    ];
    for variant in variants {
        let settings = load(&variant, &[]).unwrap();
        assert_eq!((settings.shown(), settings.warnings()), (expected.clone(), &[][..]), "{}", variant.escape_ascii());
    }
}

#[test]
fn the_back_end_is_never_guessed() {
    let backend = |content| load(content, &[]).unwrap().backend;
    assert_eq!(Settings::from_pairs([("tsd.mode", "ro")]).unwrap().backend, Backend::Embedded);
    assert_eq!(backend("tsd.storage.data_dir=/d"), Backend::Embedded);
    assert_eq!(backend("tsd.storage.hbase.zk_quorum=zk1,zk2"), Backend::HBase);
    assert_eq!(backend("tsd.storage.backend=HBase"), Backend::HBase);
    assert!(refusal("tsd.network.port=4242").contains("add the line `tsd.storage.backend = hbase`"));
    let both = "tsd.storage.data_dir=/d\ntsd.storage.hbase.zk_quorum=zk\n";
    assert!(refusal(both).contains("add the line `tsd.storage.backend = embedded`"));
    let settled = load(both, &[("tsd.storage.backend", "embedded")]).unwrap();
    assert_eq!(settled.warnings(), ["tsd.storage.hbase.zk_quorum has no effect on the embedded store"]);
}

#[test]
fn defaults_follow_the_back_end_and_overrides_win() {
    assert!(Settings::default().auto_create_metrics);
    assert!(Settings::default().data_directory().is_none_or(|directory| directory.is_absolute()));
    let hbase =
        load("tsd.storage.backend=hbase\ntsd.limits.body_size=1k", &[("tsd.limits.body_size", "2 MB")]).unwrap();
    assert_eq!(
        (hbase.auto_create_metrics, hbase.max_body_size, hbase.data_directory()),
        (false, ByteSize(2 << 20), None)
    );
}

#[test]
fn every_key_without_effect_is_named() {
    let content =
        "tsd.storage.data_dir=/d\ntsd.netwrok.port=1\ntsd.http.cachedir=/tmp\nmy.key=1\ntsd.search.enable=false";
    assert_eq!(
        load(content, &[]).unwrap().warnings(),
        [
            "my.key is not a setting",
            "tsd.http.cachedir has no effect: graphs are drawn in memory, without gnuplot",
            "tsd.netwrok.port is not a setting. Did you mean tsd.network.port?",
        ]
    );
}

#[test]
fn a_plugin_or_a_bad_value_stops_start_up() {
    let with = |line| refusal(&format!("tsd.storage.data_dir=/d\n{line}"));
    assert!(with("tsd.core.authentication.enable=true").ends_with("in its place, set tsd.auth.credentials_file"));
    assert!(with("tsd.rpc.plugins=com.example.Kafka").contains("tsd.rpc.plugins turns on a Java plugin"));
    assert_eq!(with("tsd.mode=read"), "tsd.mode is `read`, but must be rw, ro or wo");
    assert_eq!(
        with("tsd.storage.uid.width.tagv=9"),
        "tsd.storage.uid.width.tagv is `9`, but must be a value from 1 to 8"
    );
    assert!(with("tsd.core.enable_ui=true # comment").contains("must be true or false"));
    for path in ["/d # comment", "\"/d\"", "~/d"] {
        assert!(refusal(&format!("tsd.storage.data_dir = {path}")).contains("must be a path with no quotes"));
    }
    assert!(with("tsd.limits.body_size=99999999999TiB").contains("must be a size"));
}

/// With `UPDATE_DOCS=1`, this rewrites the list.
#[test]
fn the_manual_lists_every_setting_as_it_is_declared() {
    const HEADING: &str = "## All settings\n";
    let mut list = String::new();
    for section in Settings::DECLARED.chunk_by(|left, right| left.section == right.section) {
        write!(list, "\n### {}\n\n| Key | Default | Meaning |\n|---|---|---|\n", section[0].section).unwrap();
        for setting in section {
            let default =
                if setting.default.is_empty() { "unset".to_owned() } else { format!("`{}`", setting.default) };
            let on_hbase = setting.hbase_default.map(|default| format!("; on HBase, `{default}`")).unwrap_or_default();
            let scope = if setting.only == Some(Backend::Embedded) { " Embedded store only." } else { "" };
            writeln!(list, "| `{}` | {default}{on_hbase} |{}{scope} |", setting.key, setting.help).unwrap();
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, listed) = page.split_once(HEADING).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, [introduction, HEADING, &list].concat()).unwrap();
    } else {
        assert!(listed == list, "docs/configuration.md is stale; run `UPDATE_DOCS=1 cargo test -p tidemark manual`");
    }
}
