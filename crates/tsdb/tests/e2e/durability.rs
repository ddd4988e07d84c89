//! What is acknowledged is never lost.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Tsd, eventually, exchange, size_from_env};

const START: u64 = 1_704_067_200;
const POINTS_PER_BATCH: u64 = 60;
const SENDERS: [&str; 4] = ["http0", "http1", "telnet0", "telnet1"];

/// Batch `n` is one point in each of 60 series at second `n`. The series drift, so that new names keep arriving.
fn batch(n: u64) -> impl Iterator<Item = (String, Value)> {
    (n / 4..n / 4 + POINTS_PER_BATCH).map(move |host| {
        let number = (n * 7919 + host * 104_729) % 100_003;
        (format!("h{host}"), if host % 2 == 0 { number.into() } else { (number as f64 / 7.0 + 0.5).into() })
    })
}

/// Sends batches until the daemon dies, and counts those that it acknowledged. One more may have been sent.
fn send_until_killed(address: SocketAddr, metric: &str, acknowledged: &AtomicU64) -> std::io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    let mut replies = BufReader::new(stream.try_clone()?).lines();
    for n in 0.. {
        if metric.contains("http") {
            let point = |(host, value)| json!({ "metric": metric, "timestamp": START + n, "value": value, "tags": { "host": host } });
            let body = batch(n).map(point).collect::<Value>().to_string();
            assert_eq!(exchange(&stream, "POST", "/api/put", &[], body.as_bytes())?.status, 204);
        } else {
            let lines: String =
                batch(n).map(|(host, value)| format!("put {metric} {} {value} host={host}\n", START + n)).collect();
            stream.write_all((lines + "sync\n").as_bytes())?;
            assert_eq!(replies.next().ok_or(std::io::ErrorKind::UnexpectedEof)??, "ok");
        }
        acknowledged.store(n + 1, SeqCst);
    }
    Ok(())
}

/// The stored points of each batch.
fn stored(tsd: &Tsd, metric: &str) -> BTreeMap<u64, BTreeMap<String, Value>> {
    let mut batches = BTreeMap::<u64, BTreeMap<_, _>>::new();
    for series in
        tsd.get(&format!("/api/query?start={START}&arrays&m=none:{metric}")).ok().as_array().expect("an array")
    {
        for point in series["dps"].as_array().expect("an array") {
            let host = series["tags"]["host"].as_str().expect("a host").to_owned();
            batches.entry(point[0].as_u64().expect("a time") - START).or_default().insert(host, point[1].clone());
        }
    }
    batches
}

fn check(tsd: &Tsd, metric: &str, acknowledged: u64) {
    let mut batches = stored(tsd, metric);
    for n in 0..acknowledged {
        assert_eq!(batches.remove(&n), Some(batch(n).collect()), "{metric}: acknowledged batch {n}");
    }
    let in_flight: BTreeMap<_, _> = batch(acknowledged).collect();
    let kept = batches.remove(&acknowledged).unwrap_or_default();
    assert!(
        kept.iter().all(|(host, value)| in_flight.get(host) == Some(value)) && batches.is_empty(),
        "{metric}: invented points"
    );
}

/// `TIDEMARK_KILL_ROUNDS` sets how many times.
#[test]
fn kill_9_under_load_loses_no_acknowledged_point_and_invents_none() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tsd = Tsd::start(&[]);
    let mut history = Vec::new();
    for round in 0..size_from_env("TIDEMARK_KILL_ROUNDS", 4) {
        let senders = SENDERS.map(|sender| (format!("round{round}.{sender}"), AtomicU64::new(0)));
        let address = tsd.address;
        std::thread::scope(|scope| {
            for (metric, acknowledged) in &senders {
                scope.spawn(move || send_until_killed(address, metric, acknowledged));
            }
            eventually("every sender is under way", || {
                senders.iter().all(|(_, acknowledged)| acknowledged.load(SeqCst) > 0)
            });
            std::thread::sleep(Duration::from_micros(random.u64(..300_000)));
            tsd.kill();
        });
        tsd.restart();
        for (metric, acknowledged) in senders {
            check(&tsd, &metric, acknowledged.load(SeqCst));
            history.push((metric, acknowledged.into_inner()));
        }
    }
    history.iter().for_each(|(metric, acknowledged)| check(&tsd, metric, *acknowledged));
    println!("{} acknowledged points", history.iter().map(|(_, batches)| batches * POINTS_PER_BATCH).sum::<u64>());
}

#[test]
fn a_clean_stop_keeps_points_that_were_sent_but_never_acknowledged() {
    let mut tsd = Tsd::start(&[]);
    let mut stream = tsd.connect();
    stream.write_all(b"sync\n").unwrap();
    BufReader::new(&stream).read_line(&mut String::new()).unwrap();
    stream
        .write_all((0..500).map(|n| format!("put m {} 1 host=a\n", START + n)).collect::<String>().as_bytes())
        .unwrap();
    assert!(tsd.stop().success());
    tsd.restart();
    assert_eq!(stored(&tsd, "m").len(), 500);
}
