//! The one kind of cache that the store keeps.

use std::hash::Hash;

use foldhash::fast::RandomState;
use quick_cache::Weighter;
use quick_cache::sync::DefaultLifecycle;

/// Bounded by bytes, and not emptied by a scan that uses each entry once.
pub type Cache<K, V> = quick_cache::sync::Cache<K, V, Size<K, V>, RandomState>;

/// Says about how many bytes an entry takes.
#[derive(Clone)]
pub struct Size<K, V>(fn(&K, &V) -> usize);

impl<K, V> Weighter<K, V> for Size<K, V> {
    fn weight(&self, key: &K, value: &V) -> u64 {
        self.0(key, value) as u64
    }
}

pub fn new<K: Clone + Eq + Hash, V: Clone>(bytes: usize, usual_size: usize, size: fn(&K, &V) -> usize) -> Cache<K, V> {
    Cache::with(bytes / usual_size, bytes as u64, Size(size), RandomState::default(), DefaultLifecycle::default())
}
