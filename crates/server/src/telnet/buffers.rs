//! Large read buffers, lent for one read to whichever connection has a lot to say. An idle connection holds only a
//! small one, so thousands of them cost little, and when the store is behind, the senders wait here.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

const BUFFERS: usize = 32;
const BUFFER_BYTES: usize = 256 << 10;

pub struct BulkBuffers {
    permits: Semaphore,
    spare: Mutex<Vec<Vec<u8>>>,
}

pub(super) struct Loan<'a> {
    pub bytes: Vec<u8>,
    lender: &'a BulkBuffers,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Default for BulkBuffers {
    fn default() -> Self {
        Self { permits: Semaphore::new(BUFFERS), spare: Mutex::default() }
    }
}

impl BulkBuffers {
    pub(super) async fn borrow(&self) -> Loan<'_> {
        let permit = self.permits.acquire().await.ok();
        let bytes = self.spare.lock().pop().unwrap_or_else(|| Vec::with_capacity(BUFFER_BYTES));
        Loan { bytes, lender: self, _permit: permit }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.bytes.clear();
        self.lender.spare.lock().push(std::mem::take(&mut self.bytes));
    }
}
