//! What a migration has put in its target, so that a later run can tell its own data from anyone else's.
//!
//! The file has a line of JSON for each change: `[part, digest]`, or `[part, null]` while the part is being written.
//! The last line about a part counts.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::digest::Digest;

pub struct Ledger {
    file: Mutex<File>,
    /// As it was when this run began.
    earlier: HashMap<String, Option<Digest>>,
}

impl Ledger {
    /// Opens or starts the ledger, and holds it against other runs.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            file.try_lock().map_err(|_| anyhow!("another migration is using it"))?;
            path.ancestors().skip(1).take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
            let mut text = Vec::new();
            file.read_to_end(&mut text)?;
            // A line without its end was being written when a run was killed.
            let whole = memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1);
            file.set_len(whole as u64)?;
            let lines = serde_json::Deserializer::from_slice(&text[..whole]).into_iter::<(String, _)>();
            anyhow::Ok(Self { earlier: lines.collect::<Result<_, _>>()?, file: file.into() })
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    /// Forgets everything, for a target that is empty.
    pub fn clear(&mut self) -> Result<()> {
        self.earlier.clear();
        Ok(self.file.lock().set_len(0)?)
    }

    /// Whether earlier runs account for what the target holds of a part.
    pub fn explains(&self, part: &str, found: Digest) -> bool {
        self.earlier.get(part).unwrap_or(&Some(Digest::default())).is_none_or(|recorded| recorded == found)
    }

    /// Whether a run was stopped while it wrote a part.
    pub fn is_unfinished(&self, part: &str) -> bool {
        self.earlier.get(part) == Some(&None)
    }

    /// The parts that earlier runs wrote.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.earlier.keys().map(String::as_str)
    }

    /// Durably records what parts now hold, or with `None` that they are about to change.
    pub fn record(&self, parts: impl IntoIterator<Item = (String, Option<Digest>)>) -> Result<()> {
        let lines = parts.into_iter().map(|part| serde_json::to_string(&part).map(|line| line + "\n"));
        let lines = lines.collect::<Result<String, _>>()?;
        let mut file = self.file.lock();
        file.write_all(lines.as_bytes()).and_then(|()| file.sync_data()).context("cannot write the migration's ledger")
    }
}
