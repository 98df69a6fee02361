//! `nludiv._core`: conversion between Python and the kernels, and nothing else.

use pyo3::prelude::*;

mod arrow;
mod candidates;
mod dialogues;
mod engagement;
mod evaluation;
mod fasttext;
mod job;
mod masking;
mod risk;
mod tables;
mod text;
mod utterances;
mod vectors;

// Batches and groups free and reuse large blocks. With the system allocator, each reuse would cause page
// faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::candidates::{Candidates, Log, draws};
    #[pymodule_export]
    use crate::dialogues::dialogues;
    #[pymodule_export]
    use crate::engagement::engagement;
    #[pymodule_export]
    use crate::evaluation::{call_errors, slot_errors};
    #[pymodule_export]
    use crate::fasttext::{Embedding, FastText, Words, is_classifier};
    #[pymodule_export]
    use crate::job::instruction_sets;
    #[pymodule_export]
    use crate::masking::masking;
    #[pymodule_export]
    use crate::risk::{StandIn, distinct};
    #[pymodule_export]
    use crate::tables::{
        Workbook, count_lines, delimited_head, follow_path, json_item_lines, read_delimited, read_json_lines,
        rows_with_edges,
    };
    #[pymodule_export]
    use crate::text::{dictionary_words, pairwise, token_spans, tokenise};
    #[pymodule_export]
    use crate::utterances::{annotate, answer_hashes, identify};
    #[pymodule_export]
    use crate::vectors::{assign_topics, mean_cosine_distance, select, select_in_groups};
}
