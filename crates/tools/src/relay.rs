//! Runs a task inside the daemon that holds the store, over its admin socket.
//!
//! Each message is JSON and then a body of bytes, both after their length. The command line reads the input files, so
//! the daemon needs no access to them.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark_server::admin_socket;
use tokio::runtime::Handle;

use crate::console::{Console, Progress};
use crate::import::{Input, Piece};
use crate::{Status, Task};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    // From the command line.
    /// The body is the task, which only the same version is sure to read as it was meant.
    Start {
        version: String,
    },
    Input(Piece),
    EndOfInput,
    Flushed,
    // From the daemon.
    Print,
    Flush,
    Note(String),
    Progress(Progress),
    Finished(Result<Status, String>),
}

struct Channel {
    reader: Mutex<BufReader<UnixStream>>,
    writer: Mutex<UnixStream>,
}

impl Channel {
    fn new(socket: UnixStream) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { reader: BufReader::new(socket.try_clone()?).into(), writer: socket.into() }))
    }

    fn send(&self, message: &Message, body: &[u8]) -> Result<()> {
        let json = serde_json::to_vec(message)?;
        let head = [&(json.len() as u64).to_le_bytes()[..], &json, &(body.len() as u64).to_le_bytes()].concat();
        let mut writer = self.writer.lock();
        Ok(writer.write_all(&head).and_then(|()| writer.write_all(body))?)
    }

    fn receive(&self) -> Result<(Message, Vec<u8>)> {
        read_message(&mut *self.reader.lock())
    }

    fn receive_piece(&self) -> Option<Piece> {
        match self.receive() {
            Ok((Message::EndOfInput, _)) => None,
            Ok((Message::Input(Piece::Lines(_)), lines)) => Some(Piece::Lines(lines)),
            Ok((Message::Input(piece), _)) => Some(piece),
            _ => Some(Piece::Unreadable("the command line has left".to_owned())),
        }
    }
}

pub(crate) fn read_message(reader: &mut impl Read) -> Result<(Message, Vec<u8>)> {
    Ok((serde_json::from_slice(&read_part(reader)?)?, read_part(reader)?))
}

fn read_part(reader: &mut impl Read) -> Result<Vec<u8>> {
    /// Set aside before the bytes that a length promises have come.
    const MAX_RESERVED: u64 = 4 << 20;
    let mut length = [0; 8];
    reader.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut part = Vec::with_capacity(length.min(MAX_RESERVED) as usize);
    ensure!(reader.take(length).read_to_end(&mut part)? as u64 == length, "a message was cut short");
    Ok(part)
}

impl Console for Channel {
    fn print(&self, bytes: &[u8]) -> Result<()> {
        self.send(&Message::Print, bytes)
    }

    fn flush(&self) -> Result<()> {
        self.send(&Message::Flush, &[])?;
        ensure!(matches!(self.receive()?.0, Message::Flushed), "the command line did not confirm its output");
        Ok(())
    }

    fn note(&self, text: &str) -> Result<()> {
        self.send(&Message::Note(text.to_owned()), &[])
    }

    fn progress(&self, progress: Progress) -> Result<()> {
        self.send(&Message::Progress(progress), &[])
    }
}

/// The command line's side: sends the task and its input, and passes on what the daemon says.
pub fn request(mut socket: UnixStream, task: &Task, input: Option<Input>, console: &dyn Console) -> Result<Status> {
    socket.write_all(&[admin_socket::COMMAND])?;
    let channel = Channel::new(socket)?;
    channel.send(&Message::Start { version: VERSION.to_owned() }, &serde_json::to_vec(task)?)?;
    if let Some(mut input) = input {
        let channel = channel.clone();
        // It ends with the process if the daemon stops reading, which the daemon then explains.
        thread::spawn(move || {
            input.try_for_each(|piece| match piece {
                Piece::Lines(lines) => channel.send(&Message::Input(Piece::Lines(Vec::new())), &lines),
                other => channel.send(&Message::Input(other), &[]),
            })?;
            channel.send(&Message::EndOfInput, &[])
        });
    }
    loop {
        match channel.receive().context("the daemon stopped before the command had finished")? {
            (Message::Print, bytes) => console.print(&bytes)?,
            (Message::Flush, _) => console.flush().and_then(|()| channel.send(&Message::Flushed, &[]))?,
            (Message::Note(text), _) => console.note(&text)?,
            (Message::Progress(progress), _) => console.progress(progress)?,
            (Message::Finished(outcome), _) => return outcome.map_err(|reason| anyhow!(reason)),
            (other, _) => bail!("the daemon sent {other:?}"),
        }
    }
}

/// The daemon's side: runs the one task that arrives on a connection to the admin socket.
pub async fn serve(socket: tokio::net::UnixStream, db: Database) {
    let (running, ended) = tokio::sync::oneshot::channel::<()>();
    let runtime = Handle::current();
    // The runtime would wait at its end for a blocking task of its own, and so for a command line that is idle.
    thread::spawn(move || {
        let _running = running;
        let socket = socket.into_std()?;
        socket.set_nonblocking(false)?;
        let channel = Channel::new(socket)?;
        let outcome = runtime.block_on(run_task(&channel, &db)).map_err(|error| format!("{error:#}"));
        channel.send(&Message::Finished(outcome), &[])
    });
    let _ = ended.await;
}

async fn run_task(channel: &Arc<Channel>, db: &Database) -> Result<Status> {
    let (Message::Start { version }, task) = channel.receive()? else { bail!("expected a task") };
    ensure!(version == VERSION, "this is tsdb {version}, but the daemon is {VERSION}. Restart the daemon");
    let task: Task = serde_json::from_slice(&task)?;
    let source = channel.clone();
    task.run(db, &**channel, Box::new(std::iter::from_fn(move || source.receive_piece()))).await
}
