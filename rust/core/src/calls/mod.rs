//! Tests of tool calls: the [`tools`] on offer and their [`schema`]s, how two answers [`compare`], and the
//! [`doubts`] that a call raises by itself.

pub mod compare;
pub mod doubts;
pub mod schema;
pub mod tools;
pub mod words;
