//! Sentence vectors from a fastText model, read in place from its `.bin` file, and the training of one.

mod embedding;
mod model;
mod training;
mod words;

pub use embedding::{Embedding, Pooling};
pub use model::{Model, is_classifier};
pub use training::{DIM, Skipgram, Trained};
pub use words::Words;
