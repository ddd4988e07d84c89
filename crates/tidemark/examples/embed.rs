//! Stores an hour of temperatures with no daemon, and prints their averages.
//!
//! ```sh
//! cargo run -p tidemark --example embed -- /tmp/temperatures
//! ```

use std::error::Error;
use std::time::{SystemTime, UNIX_EPOCH};

use tidemark::blocking::Database;
use tidemark::{Query, Settings};

fn main() -> Result<(), Box<dyn Error>> {
    let directory = std::env::args_os().nth(1).ok_or("name a data directory")?;
    let db = Database::open(Settings::embedded(directory))?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() as i64;

    let mut ingest = db.ingest();
    for minutes_ago in 0..60 {
        for (room, celsius) in [("cellar", 12.0), ("attic", 24.0)] {
            let reading = celsius + (minutes_ago as f64 / 10.0).sin();
            ingest.put("temperature", now - 60 * minutes_ago, reading, &[("room", room)]);
        }
    }
    // A bad point is refused alone, and the others are stored.
    for refusal in ingest.flush()?.refusals {
        eprintln!("point {}: {}", refusal.position, refusal.reason);
    }
    ingest.commit()?;

    let query = Query::new("1h-ago").with("avg:15m-avg:temperature{room=*}".parse()?);
    for series in db.query(&query)?.series {
        println!("{} {:?}", series.metric, series.tags);
        for (ms, celsius) in series.points.times().iter().zip(series.points.floats()) {
            println!("  {:>2} minutes ago: {celsius:.2}", (now - ms / 1000) / 60);
        }
    }
    Ok(db.close()?)
}
