//! The store works on its caller's thread, which for light work is far quicker than handing it to another.

use tidemark_model::out_of_the_way;

/// Work on up to this many series, names or cells takes well under a millisecond.
const LIGHT_ITEMS: usize = 4096;

/// Does work in place, first letting a runtime move its other tasks elsewhere if there is much of it.
pub fn in_place<T>(items: usize, work: impl FnOnce() -> T) -> T {
    if items > LIGHT_ITEMS { out_of_the_way(work) } else { work() }
}
