//! From the rows of a log to dialogues: [`messages`] fold into [`turns`], [`spans`] into [`traces`], and
//! [`order`] puts any of them in order. For tests of tool calls, [`steps`] holds each call of the model.

pub mod calls;
pub mod content;
pub mod endings;
pub mod exports;
pub mod json;
pub mod messages;
pub mod offer;
pub mod order;
pub mod rasa;
pub mod records;
pub mod spans;
pub mod steps;
pub mod streams;
pub mod traces;
pub mod transcript;
pub mod turns;
