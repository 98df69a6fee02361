//! The records in which tools export spans: each span is found, and its fields are put in one object.

use std::sync::Arc;

use super::json::{self, Json, get, items, list, string};
use super::spans::{Chosen, Span, span};

/// Adds the spans of one record: a span, a batch in OTLP's JSON, or a Langfuse trace with its observations.
pub fn read(record: &Json, chosen: &Chosen, found: &mut Vec<Span>) -> Result<(), String> {
    if let Some(batch) = get(record, &["resourceSpans", "resource_spans", "resourceLogs", "batches"]) {
        let batch = json::unquoted(batch);
        let Json::Array(resources) = &batch else { return Err("resourceSpans must be a list".into()) };
        for resource in resources.iter() {
            let shared = get(resource, &["resource"]).unwrap_or(&Json::Null);
            for scope in
                list(resource, &["scopeSpans", "scope_spans", "scopeLogs", "instrumentationLibrarySpans"])
            {
                found.extend(
                    list(scope, &["spans", "logRecords"])
                        .iter()
                        .filter_map(|s| span(&fields(s, shared), chosen)),
                );
            }
        }
        return Ok(());
    }
    let trace = get(record, &["trace"]).map_or_else(|| record.clone(), json::unquoted);
    let parts = |key| [record, &trace].into_iter().find_map(|place| get(place, &[key])).map(json::unquoted);
    let before = found.len();
    found.extend(span(&fields(&trace, &Json::Null), chosen));
    for listed in [parts("observations"), parts("scores")].iter().flatten() {
        found.extend(items(listed).iter().filter_map(|item| span(&fields(item, &Json::Null), chosen)));
    }
    if found.len() == before { Err("the span has no trace id".into()) } else { Ok(()) }
}

/// A span's own fields and its attributes, in one object.
fn fields<'a>(span: &Json<'a>, resource: &Json<'a>) -> Json<'a> {
    let mut fields = Vec::new();
    for (key, value) in json::members(span).iter().chain(json::members(resource)) {
        match &**key {
            "attributes" | "span_attributes" | "SpanAttributes" => {
                if let Json::Object(members) = attributes(&json::unquoted(value)) {
                    fields.append(&mut Arc::unwrap_or_clone(members));
                }
            }
            "events" => {
                let events = json::unquoted(value);
                let holding = |name: &'static str| {
                    let is_named =
                        move |event: &&Json| string(event, &["name"]).is_some_and(|n| n.starts_with(name));
                    items(&events).iter().filter(is_named).map(|event| {
                        (
                            string(event, &["name"]),
                            attributes(get(event, &["attributes"]).unwrap_or(&Json::Null)),
                        )
                    })
                };
                for (name, held) in holding("gen_ai.") {
                    add_event(name.unwrap_or(""), &held, &mut fields);
                }
            }
            // Phoenix's tables have a column for each attribute.
            _ => match key.strip_prefix("attributes.") {
                Some(name) => fields.push((name.to_owned().into(), value.clone())),
                None => fields.push((key.clone(), value.clone())),
            },
        }
    }
    Json::Object(Arc::new(fields))
}

/// Adds the messages of a span's event to `fields`. Earlier OpenTelemetry conventions have an event for each
/// message. Later ones may have a single event with all the messages.
fn add_event<'a>(name: &str, held: &Json<'a>, fields: &mut Vec<json::Member<'a>>) {
    let role = name.strip_prefix("gen_ai.").and_then(|rest| rest.strip_suffix(".message"));
    let (side, role) = match role {
        Some(role) => ("prompt", role),
        None if name == "gen_ai.choice" => ("completion", "assistant"),
        None => return fields.extend_from_slice(json::members(held)),
    };
    // Azure has the body of the event in one attribute.
    let body = get(held, &["gen_ai.event.content"]).map_or_else(|| held.clone(), json::unquoted);
    let body = get(&body, &["message"]).map_or_else(|| body.clone(), json::unquoted);
    let role = ("role".into(), Json::Str(role.to_owned().into()));
    let message = json::object([role].into_iter().chain(json::members(&body).iter().cloned()));
    fields.push((format!("gen_ai.{side}.{}", fields.len()).into(), message));
}

/// Attributes as an object. OTLP has a list of keys and values, each value under the name of its type.
fn attributes<'a>(given: &Json<'a>) -> Json<'a> {
    fn untyped<'a>(value: &Json<'a>) -> Json<'a> {
        let Some((kind, inner)) = json::members(value).first() else { return Json::Null };
        let values = get(inner, &["values"]).unwrap_or(&Json::Null);
        match &**kind {
            "arrayValue" | "array_value" => {
                Json::Array(Arc::new(items(values).iter().map(untyped).collect()))
            }
            "kvlistValue" | "kvlist_value" => attributes(values),
            _ => inner.clone(),
        }
    }
    let member = |pair: &Json<'a>| match (get(pair, &["key"])?, get(pair, &["value"])?) {
        (Json::Str(key), value) => Some((key.clone(), untyped(value))),
        _ => None,
    };
    if let Json::Array(pairs) = given { json::object(pairs.iter().filter_map(member)) } else { given.clone() }
}
