//! What reads cost HBase, by its own counters, and the rows of early releases.

use std::fmt::Write;

use tidemark_hbase::rpc::Scan;
use tidemark_hbase::{HBaseStore, Lookback, Options};
use tidemark_model::{Error, Kind, Resolution, ScanRequest, Selector, Store, TagFilter, UidKind, ValueFilter, Window};
use tidemark_testkit::{point, put, put_lines, series_key};

use crate::support::{RawTable, T, eventually, hours, open, points_of, salted, scan, statistic, unsalted};

const HOSTS: u64 = 400;
const HOURS: u64 = 3;

/// One point an hour for each host. `~` in `tags` stands for the host's number, and `%` for one of four groups.
async fn put_hosts(store: &HBaseStore, metric: &str, tags: &str) {
    let mut lines = String::new();
    for (hour, host) in (0..HOURS).flat_map(|hour| (0..HOSTS).map(move |host| (hour, host))) {
        let tags = tags.replace('~', &host.to_string()).replace('%', &(host % 4).to_string());
        writeln!(lines, "{metric} {} 1 {tags}", T + hour as i64 * 3600).expect("text");
    }
    put_lines(store, &lines).await;
}

/// Selects the series that have all the tags of `series`.
async fn having(store: &HBaseStore, series: &str) -> Selector {
    let key = series_key(store, series).await;
    let filter = |tag: &tidemark_model::Tag| TagFilter { key: tag.key, values: ValueFilter::OneOf(vec![tag.value]) };
    Selector { filters: key.tags.iter().map(filter).collect(), ..Selector::metric(key.metric, Kind::Number) }
}

/// The series found, and the rows that HBase examined and sent for them.
async fn cost(store: &HBaseStore, selector: &Selector) -> (usize, u64, u64) {
    let counts = || ["examined", "received"].map(|which| statistic(store, "hbase.scan.rows", which));
    let before = counts();
    let found = scan(store, selector, hours(0, HOURS as i64)).await;
    assert!(found.iter().all(|(_, points)| points.len() == HOURS as usize));
    (found.len(), counts()[0] - before[0], counts()[1] - before[1])
}

#[tokio::test]
async fn one_host_is_read_without_shipping_or_visiting_the_others_wherever_its_tag_stands() {
    for options in [unsalted().await, salted().await] {
        let store = open(&options).await;
        store.assign(UidKind::TagKey, &["reads.dc", "reads.host", "reads.rack"]).await.unwrap();
        put_hosts(&store, "reads.leading", "reads.host=h~ reads.rack=r%").await;
        put_hosts(&store, "reads.following", "reads.dc=d% reads.host=h~").await;
        for metric in ["reads.leading", "reads.following"] {
            let selector = having(&store, &format!("{metric} reads.host=h207")).await;
            // The first read sets off a survey of the tags before the host, whose few rows count too.
            let (series, _, received) = cost(&store, &selector).await;
            assert!(series == 1 && received < HOSTS / 10, "{metric}: {received} rows");
            eventually("the scans seek", async || {
                let (series, examined, received) = cost(&store, &selector).await;
                assert_eq!(series, 1);
                received == HOURS && examined < HOSTS * HOURS / 5
            })
            .await;
        }

        // Rows that the survey knew nothing of are still found.
        let latecomers = ["reads.dc=new reads.host=h207", "reads.host=h207"];
        for (tags, hour) in latecomers.into_iter().flat_map(|tags| (0..HOURS as i64).map(move |hour| (tags, hour))) {
            put(&store, Kind::Number, &format!("reads.following {tags}"), &[point(T + hour * 3600, "1")]).await;
        }
        assert_eq!(cost(&store, &having(&store, "reads.following reads.host=h207").await).await.0, 3);

        let whole =
            Selector { explicit_tags: true, ..having(&store, "reads.following reads.dc=d3 reads.host=h207").await };
        let (series, examined, received) = cost(&store, &whole).await;
        assert!((series, received) == (1, HOURS) && examined <= 3 * HOURS, "{examined} rows examined");
    }
}

#[tokio::test]
async fn a_filter_after_a_tag_with_many_values_ships_only_its_rows() {
    let store = open(&unsalted().await).await;
    store.assign(UidKind::TagKey, &["reads.many", "reads.few"]).await.unwrap();
    put_hosts(&store, "reads.scattered", "reads.many=h~ reads.few=g%").await;
    let selector = having(&store, "reads.scattered reads.few=g1").await;
    eventually("the survey is over", async || cost(&store, &selector).await == (100, HOSTS * HOURS, 100 * HOURS)).await;
}

#[tokio::test]
async fn an_hour_of_a_metric_that_was_read_before_is_shared_among_scans() {
    let store = open(&unsalted().await).await;
    put_hosts(&store, "reads.shared", "reads.host=h~").await;
    let selector = Selector::metric(series_key(&store, "reads.shared reads.host=h0").await.metric, Kind::Number);
    let read = async |window| {
        let before = statistic(&store, "hbase.rpcs", "openScanner");
        (scan(&store, &selector, window).await, statistic(&store, "hbase.rpcs", "openScanner") - before)
    };
    let (whole, scans) = read(hours(0, 1)).await;
    assert_eq!((whole.len() as u64, scans), (HOSTS, 1));
    assert_eq!(read(hours(0, 1)).await, (whole, 4));
    assert_eq!(cost(&store, &selector).await, (HOSTS as usize, HOSTS * HOURS, HOSTS * HOURS));
}

#[tokio::test]
async fn salt_spreads_one_metric_evenly_over_the_regions() {
    let options = salted().await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    put_hosts(&store, "reads.hot", "host=hot~").await;
    let metric = series_key(&store, "reads.hot host=hot0").await.metric;
    let regions = raw.table.regions().await.unwrap();
    assert_eq!(regions.len(), 4);
    for region in regions {
        let rows = raw.table.scan(Scan::new(region.start.clone(), region.end.clone())).collect().await.unwrap();
        let share = rows.iter().filter(|row| options.layout.parse(row.key()).unwrap().metric == metric).count() as u64;
        assert!(share.abs_diff(HOSTS * HOURS / 4) <= HOSTS * HOURS / 16, "{share} rows in one region");
    }
}

#[tokio::test]
async fn ten_minute_rows_and_padded_floats_are_read_with_every_selector() {
    let options = unsalted().await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    let series = put(&store, Kind::Number, "reads.early host=a", &[point(1_289_200_900, "7")]).await;
    let key = options.layout.row_key(series.as_ref(), 1_289_200_200);
    raw.put(&key, &["03A7=0000000000006C3D", "03BB=000000003FC00000"]).await;
    let expected = vec![point(1_289_200_258, "27709"), point(1_289_200_259, "1.5"), point(1_289_200_900, "7")];

    assert_eq!(points_of(&store, &series).await, expected);
    for selector in [Selector::metric(series.metric, Kind::Number), having(&store, "reads.early host=a").await] {
        let found = scan(&store, &selector, Window::new(1_289_200_258_000, 1_289_201_000_000)).await;
        assert_eq!(found, [(series.clone(), expected.clone())]);
    }
}

#[tokio::test]
async fn a_damaged_cell_is_reported_with_its_row() {
    let options = unsalted().await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    let series = series_key(&store, "reads.damaged host=a").await;
    raw.put(&raw.key(&series, T), &["00100020=01"]).await;
    let selector = Selector::metric(series.metric, Kind::Number);
    let request = ScanRequest { selector, window: hours(0, 1), resolution: Resolution::Numbers, annotations: false };
    let batch = store.scan(request).await.unwrap().next().await.unwrap().unwrap();
    let outcome = batch.read(0..1, &mut |_, _: tidemark_model::Columns<'_>| Ok(()));
    let key = hex::encode_upper(raw.key(&series, T));
    assert!(matches!(&outcome, Err(Error::Corrupt(text)) if text.contains(&key)), "{outcome:?}");
}

#[tokio::test]
async fn a_search_for_series_skips_empty_time_and_ends_at_its_bounds() {
    let options = unsalted().await;
    let store = open(&options).await;
    let each_hour = (0..40).map(|hour| format!("reads.churn {} 1 host=hour{hour}\n", T - hour * 3600));
    put_lines(&store, &(each_hour.collect::<String>() + "reads.churn 1000000000 1 host=ancient\n")).await;
    put_lines(&store, "reads.churn 4000000000 1 host=stray").await;
    let selector = Selector::metric(series_key(&store, "reads.churn host=stray").await.metric, Kind::Number);
    for (lookback, expected) in [
        (options.lookback, 42..=42),
        (Lookback { hours: 12, rows: 1000 }, 11..=13),
        (Lookback { hours: 1000, rows: 5 }, 3..=10),
    ] {
        let store = open(&Options { lookback, ..options.clone() }).await;
        let found = store.series(&selector, None).await.unwrap().len();
        assert!(expected.contains(&found), "{found} series with {lookback:?}");
        assert_eq!(store.last(&selector, None).await.unwrap().len(), found);
    }
}

#[tokio::test]
async fn rows_larger_than_a_reply_come_whole_and_in_order_over_several_batches() {
    let store = open(&salted().await).await;
    let points: Vec<_> = (0..50_000).map(|step| point(T * 1000 + step * 100, &format!("{step}.1"))).collect();
    let mut expected = Vec::new();
    for host in ["a", "b"] {
        let series = format!("reads.dense host={host} a=1 b=1 c=1 d=1 e=1 f=1 g=1");
        expected.push((put(&store, Kind::Number, &series, &points).await, points.clone()));
    }
    expected.sort_by(|left, right| left.0.cmp(&right.0));
    let selector = Selector::metric(expected[0].0.metric, Kind::Number);
    assert!(scan(&store, &selector, hours(0, 2)).await == expected);
    assert!(statistic(&store, "hbase.scan.bytes", "") > 8 << 20);

    assert_eq!(store.compact().await, Ok(4));
    assert!(scan(&store, &selector, hours(0, 2)).await == expected);
}
