//! `tsdb compare`: asks two servers the same queries, and tells where their answers differ.

mod grafana;
pub(crate) mod requests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::tz::TimeZone;
use tidemark::query::compare::{Reply, Request, Verdict, compare};
use tidemark::query::{now_ms, parse_time};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use self::requests::{Clock, Replay};
use crate::console::{Console, Unit};
use crate::{SUCCESS, Status, UNWELCOME_ANSWER};

const PATIENCE: Duration = Duration::from_secs(600);

const EXAMPLES: &str = "Examples:
  tsdb compare http://old:4242 http://new:4242 dashboard.json
  tsdb compare http://old:4242 https://user:password@new:4242 queries.txt --start 7d-ago

A file is a Grafana dashboard, or has on each line a URL, a JSON body or a query such as sum:1m-avg:sys.cpu.user. \
The exit status is 1 if any difference is not a documented one.";

/// The arguments of `tsdb compare`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The server to compare with, usually OpenTSDB
    #[arg(value_name = "OLD_URL", value_parser = parse_url)]
    old: Uri,
    /// Tidemark
    #[arg(value_name = "NEW_URL", value_parser = parse_url)]
    new: Uri,
    /// The queries; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    /// In place of every query's start
    #[arg(long, value_name = "TIME")]
    start: Option<String>,
    /// In place of every query's end
    #[arg(long, value_name = "TIME")]
    end: Option<String>,
    /// What relative times count from. Points that are still arriving would show as differences
    #[arg(long, value_name = "TIME", default_value = "5m-ago")]
    now: String,
    /// The certificates to trust for https, in PEM [default: the public authorities]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

fn parse_url(text: &str) -> Result<Uri> {
    Ok(if text.contains("://") { text.parse()? } else { format!("http://{text}").parse()? })
}

struct Answer {
    status: u16,
    body: Vec<u8>,
    time: Duration,
}

impl Answer {
    fn reply(&self) -> Reply<'_> {
        Reply { status: self.status, body: &self.body }
    }
}

#[derive(Default)]
struct Tally {
    same: usize,
    /// Among the same.
    refused: usize,
    documented: usize,
    different: usize,
    times: [Duration; 2],
    by_heading: BTreeMap<&'static str, usize>,
}

/// Runs `tsdb compare`.
pub fn run(args: &Args, console: &dyn Console) -> Result<Status> {
    let (replays, agent) = (read_replays(args)?, agent(args)?);
    let mut tally = Tally::default();
    console.print_line(&format!("{:<10} {:>9} {:>9}", "", "old, ms", "new, ms"))?;
    for (done, replay) in replays.iter().enumerate() {
        console.progress(Unit::Queries.of(done as u64, replays.len() as u64))?;
        let (old, new) = (ask(&agent, &args.old, replay)?, ask(&agent, &args.new, replay)?);
        console.print(tally.judge(replay, &old, &new).as_bytes())?;
    }
    let Tally { same, refused, documented, different, times: [old, new], by_heading } = tally;
    console.print_line(&format!("{:<10} {:>9.1} {:>9.1}", "in all", ms(old), ms(new)))?;
    let refused = if refused > 0 { format!(" ({refused} refused by both)") } else { String::new() };
    console.print_line(&format!(
        "\n{same} the same{refused}, {documented} with documented differences, {different} different"
    ))?;
    for (heading, count) in by_heading {
        console.print_line(&format!("  {count} x \"{heading}\" in docs/differences.md"))?;
    }
    Ok(if different == 0 { SUCCESS } else { UNWELCOME_ANSWER })
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Tally {
    /// Counts a query, and returns its lines of the report.
    fn judge(&mut self, replay: &Replay, old: &Answer, new: &Answer) -> String {
        let body = replay.body.as_ref().map(ToString::to_string).unwrap_or_default();
        let request = Request { path: &replay.path, params: &replay.parameters, body: body.as_bytes() };
        let (word, count, details) = match compare(request, old.reply(), new.reply()) {
            Verdict::Same if new.status >= 400 => {
                self.refused += 1;
                ("refused", &mut self.same, vec![tidemark::quote(&new.body)])
            }
            Verdict::Same => ("same", &mut self.same, Vec::new()),
            Verdict::Explained(findings) => {
                let headings: BTreeMap<_, _> =
                    findings.iter().map(|found| (found.difference.heading(), &found.detail)).collect();
                headings.keys().for_each(|heading| *self.by_heading.entry(heading).or_default() += 1);
                (
                    "documented",
                    &mut self.documented,
                    headings.iter().map(|(heading, detail)| format!("{heading}: {detail}")).collect(),
                )
            }
            Verdict::Unexplained(detail) => ("DIFFERENT", &mut self.different, vec![detail, replay.to_string()]),
        };
        *count += 1;
        self.times = [self.times[0] + old.time, self.times[1] + new.time];
        let line = format!("{word:<10} {:>9.1} {:>9.1}  {}", ms(old.time), ms(new.time), replay.origin);
        // Titles and replies are others' text, which must not steer the terminal.
        let lines = [line].into_iter().chain(details.into_iter().map(|detail| format!("    {detail}")));
        lines.map(|line| line.replace(char::is_control, " ") + "\n").collect()
    }
}

fn read_replays(args: &Args) -> Result<Vec<Replay>> {
    let now_ms = parse_time(&args.now, &TimeZone::system(), now_ms())?;
    let clock = Clock { now_ms, start: args.start.clone(), end: args.end.clone() };
    let mut replays = Vec::new();
    for path in &args.files {
        let text = crate::import::open(path)
            .and_then(|file| std::io::read_to_string(DecodeReaderBytesBuilder::new().build(file)));
        let text = text.with_context(|| format!("cannot read {}", path.display()))?;
        replays.extend(requests::parse(&path.display().to_string(), &text, &clock)?);
    }
    ensure!(!replays.is_empty(), "found no OpenTSDB query to replay");
    Ok(replays)
}

#[expect(deprecated, reason = "ring is the provider that the daemon links, since it builds with a C compiler alone")]
fn agent(args: &Args) -> Result<Agent> {
    let mut tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    if let Some(path) = &args.ca_file {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let items = parse_pem(&pem).collect::<Result<Vec<_>, _>>()?;
        let certificates = items
            .into_iter()
            .filter_map(|item| if let PemItem::Certificate(found) = item { Some(found) } else { None });
        tls = tls.root_certs(RootCerts::from(certificates));
    }
    let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).tls_config(tls.build());
    Ok(config.timeout_connect(Some(Duration::from_secs(30))).timeout_recv_response(Some(PATIENCE)).build().new_agent())
}

fn ask(agent: &Agent, server: &Uri, replay: &Replay) -> Result<Answer> {
    let url = format!("{}{}", server.to_string().trim_end_matches('/'), replay.path);
    // Without the password that the URL may hold.
    let name = server.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    let started = Instant::now();
    let response = match &replay.body {
        Some(body) => agent.post(url).content_type("application/json").send(body.to_string()),
        None => agent.get(url).query_pairs(replay.parameters.iter().map(|(name, value)| (&**name, &**value))).call(),
    };
    let answer = response.and_then(|mut response| {
        let body = response.body_mut().with_config().read_to_vec()?;
        Ok(Answer { status: response.status().as_u16(), body, time: started.elapsed() })
    });
    let answer = answer.with_context(|| format!("{name} did not answer {}", replay.origin))?;
    ensure!(!matches!(answer.status, 300..=399 | 401 | 403), "{name} answered {} to {}", answer.status, replay.origin);
    Ok(answer)
}
