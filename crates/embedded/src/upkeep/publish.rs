//! Makes a change to the set of files durable, then visible.

use std::sync::Arc;

use hashbrown::HashSet;
use tidemark_model::Result;

use crate::engine::Engine;
use crate::log::frames;
use crate::manifest::Manifest;
use crate::version::Stored;

impl Engine {
    /// Afterwards, removes the files that the change dropped or, if it failed, those that it added.
    pub fn publish(&self, change: impl FnOnce(&mut Stored)) -> Result<()> {
        let (mut undecided, disk) = (self.publishing.lock(), &*self.files.disk);
        let before = self.version();
        let mut after = Stored::clone(&before.stored);
        change(&mut after);
        let names = |stored: &Stored| stored.files().map(|file| file.info.name()).collect::<HashSet<_>>();
        let (old_names, new_names) = (names(&before.stored), names(&after));
        let added = || new_names.difference(&old_names);

        self.check_stopping()
            .and_then(|()| Manifest::of(&after, &before.tombstones).stage(disk))
            .inspect_err(|_| added().for_each(|name| disk.discard(name)))?;
        Manifest::install(disk).inspect_err(|_| undecided.extend(added().cloned()))?;

        let flushed = before.stored.checkpoint.generation + 1..=after.checkpoint.generation;
        self.log.release(after.checkpoint.generation);
        self.update(|version| {
            version.generations.retain(|generation| generation.number > after.checkpoint.generation);
            version.tombstones.retain(|tombstone| after.needs(tombstone));
            version.stored = Arc::new(after);
        });
        self.progress.notify_waiters();
        let dropped = old_names.difference(&new_names).cloned().chain(flushed.map(frames::file_name));
        dropped.chain(undecided.drain(..)).for_each(|name| disk.discard(&name));
        Ok(())
    }
}
