//! Sends a fleet's points over telnet as they are generated, so that there may be more of them than fit in memory.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use anyhow::{Result, ensure};
use tidemark_fleet::{Collectors, Fleet, METRICS_PER_HOST, Sample};

use crate::send::connect;
use crate::server::Server;

pub struct Feed {
    collectors: Collectors,
    /// Each with the lines of its hosts for one interval.
    connections: Vec<(TcpStream, Vec<u8>)>,
}

impl Feed {
    pub fn new(server: &Server<'_>, fleet: Fleet, connections: u16) -> Result<Self> {
        let connections = (0..connections).map(|_| Ok((connect(server.telnet_port)?, Vec::new())));
        Ok(Self { collectors: fleet.start(), connections: connections.collect::<Result<_>>()? })
    }

    /// Sends the next intervals as fast as they are taken. The last of them are still on their way when it returns.
    pub fn send(&mut self, steps: u64, mut observe: impl FnMut(Sample<'_>)) -> Result<()> {
        let count = self.connections.len();
        for _ in 0..steps {
            let mut position = 0;
            self.collectors.step(|sample| {
                sample.write_put_line(&mut self.connections[position / METRICS_PER_HOST % count].1);
                position += 1;
                observe(sample);
            });
            for (socket, lines) in &mut self.connections {
                socket.write_all(lines)?;
                lines.clear();
            }
        }
        Ok(())
    }

    /// Waits until Tidemark says that all that was sent is on its disk.
    pub fn sync(&mut self) -> Result<()> {
        for (socket, _) in &mut self.connections {
            socket.write_all(b"sync\n")?;
            let mut reply = String::new();
            BufReader::new(socket).read_line(&mut reply)?;
            ensure!(reply.trim() == "ok", "it answered `{}`", reply.trim());
        }
        Ok(())
    }
}
