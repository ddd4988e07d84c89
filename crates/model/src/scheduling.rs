//! Keeps threads that compute for long from delaying those that answer small requests.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Does [`long_running`] work on this thread, first letting a runtime move its other tasks elsewhere.
pub fn out_of_the_way<T>(work: impl FnOnce() -> T) -> T {
    if Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        tokio::task::block_in_place(|| long_running(work))
    } else {
        work()
    }
}

/// Does work on this thread in such a way that a thread which wakes takes the core at once, and not at the next tick of
/// the system's clock. The work's share of the processor stays the same.
///
/// From 6.12, Linux lets a thread ask for a long time slice, and prefers those with shorter ones. Earlier releases
/// ignore that, and a refusal changes nothing. The measurement is the soak in `docs/operations.md`.
pub fn long_running<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _slice = linux::LongSlice::begin();
    work()
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no library wraps these two system calls")]
mod linux {
    use libc::{SCHED_OTHER, SYS_sched_getattr, SYS_sched_setattr, sched_attr};

    const LONG_SLICE_NS: u64 = 20_000_000;
    const THIS_THREAD: libc::pid_t = 0;
    const NO_FLAGS: libc::c_uint = 0;

    /// Holds what the thread had before.
    pub struct LongSlice(sched_attr);

    impl LongSlice {
        /// Leaves alone a thread to which an operator has given another policy.
        pub fn begin() -> Option<Self> {
            let before = get().filter(|before| before.sched_policy == SCHED_OTHER as u32)?;
            set(&sched_attr { sched_runtime: LONG_SLICE_NS, ..before });
            Some(Self(before))
        }
    }

    impl Drop for LongSlice {
        fn drop(&mut self) {
            set(&self.0);
        }
    }

    fn get() -> Option<sched_attr> {
        // SAFETY: The struct holds only integers, for which zero is valid.
        let mut attributes: sched_attr = unsafe { std::mem::zeroed() };
        let size = size_of::<sched_attr>() as libc::c_uint;
        // SAFETY: The kernel writes at most `size` bytes, which is what the pointer is good for.
        let status = unsafe { libc::syscall(SYS_sched_getattr, THIS_THREAD, &raw mut attributes, size, NO_FLAGS) };
        (status == 0).then_some(sched_attr { size, ..attributes })
    }

    fn set(attributes: &sched_attr) {
        // SAFETY: The kernel only reads, and no further than the `size` that `get` made the struct's own.
        unsafe { libc::syscall(SYS_sched_setattr, THIS_THREAD, &raw const *attributes, NO_FLAGS) };
    }

    #[cfg(test)]
    #[test]
    fn a_thread_gets_back_what_it_had() {
        let state = || get().map(|now| (now.sched_policy, now.sched_nice, now.sched_runtime));
        let before = state();
        assert_eq!(super::long_running(|| super::long_running(|| 7)), 7);
        assert_eq!(state(), before);
    }
}
