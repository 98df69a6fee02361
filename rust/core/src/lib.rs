//! The kernels of nludiv. They take slices and a [`Control`], and know nothing of Python.
//!
//! Parallel work runs on the caller's rayon pool. No result depends on the number of threads or on
//! the instruction set.

pub mod annotation;
pub mod calls;
pub mod candidates;
mod control;
pub mod dialogues;
pub mod engagement;
mod error;
pub mod fasttext;
pub mod interner;
pub mod labels;
pub mod masking;
pub mod pairwise;
pub mod risk;
pub mod select;
pub mod simd;
pub mod slot_errors;
pub mod tables;
pub mod tokens;
pub mod topics;
pub mod vectors;

pub use control::Control;
pub use error::{Error, Result};
