//! What a running kernel shares with its caller.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::simd::Simd;
use crate::{Error, Result};

/// A stop flag, a progress counter and the instruction set for one call.
#[derive(Debug, Default)]
pub struct Control {
    cancelled: AtomicBool,
    done: AtomicU64,
    /// The instruction set that the call may use.
    pub simd: Simd,
}

impl Control {
    /// A control for a call on the given instruction set.
    pub fn new(simd: Simd) -> Self {
        Self { simd, ..Self::default() }
    }

    /// Asks the kernel to stop at its next [`check`](Self::check).
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the call is cancelled. Kernels ask at least every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Records finished work, in the unit that the kernel documents.
    pub fn advance(&self, amount: usize) {
        self.done.fetch_add(amount as u64, Relaxed);
    }

    /// The work finished since this method was last called.
    pub fn take_progress(&self) -> u64 {
        self.done.swap(0, Relaxed)
    }
}
