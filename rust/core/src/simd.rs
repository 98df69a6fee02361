//! Run-time choice of the instruction set.
//!
//! Hot loops are plain Rust over fixed lanes, which [`Simd::run`] has the compiler vectorise once for
//! each instruction set. They use no fused multiply-add, so every set gives the same bits.

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub enum Simd {
    /// What every processor of the target has: SSE2 on x86-64, NEON on 64-bit Arm.
    Baseline,
    /// AVX2.
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    /// AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

impl Simd {
    /// The sets that this processor can run, the widest last.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            Some(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            V4::try_new().map(Self::Avx512),
        ]
        .into_iter()
        .flatten()
    }

    /// The set's name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }

    /// Runs `work` compiled for this set. It and its hot callees must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Baseline => work(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize(work),
        }
    }
}

impl Default for Simd {
    fn default() -> Self {
        Self::available().last().unwrap_or(Self::Baseline)
    }
}

/// Evaluates an expression with [`Simd::run`].
#[macro_export]
macro_rules! vectorised {
    ($simd:expr, $body:expr) => {
        $simd.run(
            #[inline(always)]
            || $body,
        )
    };
}

/// Prefetches memory that will be read soon, for access patterns that the processor cannot predict.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    for line in (0..size_of_val(values) + values.as_ptr().addr() % 64).step_by(64) {
        prefetch_line(values.as_ptr().cast::<u8>().wrapping_add(line));
    }
}

/// Prefetches the one cache line that holds `address`.
#[inline(always)]
pub fn prefetch_line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing, so any address will do.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
    }
    let _ = address;
}
