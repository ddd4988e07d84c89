//! The store works on its caller's thread, which for light work is far quicker than handing it to another.

use tidemark_model::long_running;
use tokio::runtime::{Handle, RuntimeFlavor};

/// Work on up to this many series, names or cells takes well under a millisecond.
const LIGHT_ITEMS: usize = 4096;

/// Does work in place, first letting a runtime move its other tasks elsewhere if there is much of it.
pub fn in_place<T>(items: usize, work: impl FnOnce() -> T) -> T {
    let can_hand_over = |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
    if items > LIGHT_ITEMS && Handle::try_current().is_ok_and(can_hand_over) {
        tokio::task::block_in_place(|| long_running(work))
    } else {
        work()
    }
}
