//! The tools that a model is offered, as OpenAI's chat completions take them.

use crate::dialogues::json::{self, Json, at, get, items, string};

/// The keys under which model providers and tracing libraries nest a tool's name, description and schema.
const WRAPPERS: [&str; 3] = ["function", "toolSpec", "tool.json_schema"];
const SCHEMAS: [&str; 5] =
    ["parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"];

/// Converts any provider's list of tools to OpenAI's format. Tools with no name, such as a provider's
/// built-in web search, are left out.
pub fn converted<'a>(listed: &Json<'a>) -> Vec<Json<'a>> {
    let mut tools = Vec::new();
    for item in items(&json::unquoted(listed)) {
        let mut body = json::unquoted(item);
        while let Some(inner) = WRAPPERS.iter().find_map(|path| at(&body, path)) {
            body = json::unquoted(&inner);
        }
        if let Some(declared) = get(&body, &["functionDeclarations", "function_declarations"]) {
            tools.append(&mut converted(declared));
        } else if string(&body, &["name"]).is_some() {
            tools.push(json::object([
                ("type".into(), json::text("function")),
                ("function".into(), function(&body)),
            ]));
        }
    }
    tools
}

fn function<'a>(body: &Json<'a>) -> Json<'a> {
    json::object(json::members(body).iter().filter_map(|(key, value)| match &**key {
        "name" | "description" | "strict" => Some((key.clone(), value.clone())),
        key if SCHEMAS.contains(&key) && *value != Json::Null => {
            let schema = json::unquoted(value);
            // Bedrock nests the schema under a further key, `json`.
            Some(("parameters".into(), with_plain_types(get(&schema, &["json"]).unwrap_or(&schema))))
        }
        _ => None,
    }))
}

/// The schema with its type names in lower case. Gemini writes them in capitals.
fn with_plain_types<'a>(schema: &Json<'a>) -> Json<'a> {
    const TYPES: [&str; 6] = ["OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN"];
    match schema {
        Json::Array(items) => json::array(items.iter().map(with_plain_types)),
        Json::Object(members) => json::object(members.iter().map(|(key, value)| match value {
            Json::Str(name) if key == "type" && TYPES.contains(&&**name) => {
                (key.clone(), Json::Str(name.to_lowercase().into()))
            }
            _ => (key.clone(), with_plain_types(value)),
        })),
        other => other.clone(),
    }
}

/// The name, description and schema of each tool that [`converted`] gave.
pub fn functions<'v, 'a>(tools: &'v [Json<'a>]) -> impl Iterator<Item = &'v Json<'a>> {
    tools.iter().filter_map(|tool| get(tool, &["function"]))
}

/// The name, description and schema of the tool called `name`, if it is on offer.
pub fn named<'v, 'a>(tools: &'v [Json<'a>], name: &str) -> Option<&'v Json<'a>> {
    functions(tools).find(|function| string(function, &["name"]) == Some(name))
}

/// Which tools the model must choose from, from OpenAI's or Anthropic's `tool_choice`.
pub fn choice<'a>(given: &Json<'a>) -> Option<Json<'a>> {
    if let Some(name) = get(get(given, &["function"]).unwrap_or(given), &["name"]) {
        let function = json::object([("name".into(), name.clone())]);
        return Some(json::object([("type".into(), json::text("function")), ("function".into(), function)]));
    }
    match json::as_str(given).or(string(given, &["type"]))? {
        "any" | "required" => Some(json::text("required")),
        "auto" => Some(json::text("auto")),
        "none" => Some(json::text("none")),
        _ => None,
    }
}
