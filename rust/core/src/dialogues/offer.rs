//! What a request holds beside its messages: the system prompt and the tools on offer.

use super::json::{self, Json, at};
use super::transcript::{self, Role, Said};
use crate::calls::tools;

const PROMPTS: [&str; 8] = [
    "system",
    "system_prompt",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "config.system_instruction",
    "gen_ai.system_instructions",
    "kwargs.system",
];
const TOOLS: [&str; 11] = [
    "tools",
    "functions",
    "toolConfig.tools",
    "config.tools",
    "kwargs.tools",
    "gen_ai.tool.definitions",
    "llm.tools",
    "llm.request.functions",
    "llm.invocation_parameters.tools",
    "extra.invocation_params.tools",
    "ai.prompt.tools",
];

/// The parts of a request that usually stay the same for all the steps of a dialogue.
#[derive(Debug, Default)]
pub struct Offer {
    /// The system prompt, if the log gives it apart from the messages.
    pub prompt: Option<Said>,
    /// The tools as a JSON list, unless the log does not have them.
    pub tools: Option<String>,
    /// `tool_choice` and `parallel_tool_calls`, as members of a JSON object with a comma before each.
    pub settings: String,
}

impl Offer {
    /// Takes each field from the first of the `places` that has it. A place is a request, a row or a span.
    pub fn of(places: &[&Json]) -> Self {
        let first =
            |paths: &[&str]| places.iter().find_map(|place| paths.iter().find_map(|path| at(place, path)));
        let prompt = first(&PROMPTS).map(|prompt| {
            // In a table, a list of content parts arrives as a JSON string. Any other JSON is kept as the
            // prompt's text.
            let parts = json::unquoted(&prompt);
            json::text_of_parts(&parts).unwrap_or_else(|| json::cell(&prompt))
        });
        let tools = first(&TOOLS).map(|listed| tools::converted(&listed)).filter(|tools| !tools.is_empty());
        let mut settings = String::new();
        if tools.is_some() {
            if let Some(choice) =
                first(&["tool_choice"]).and_then(|given| tools::choice(&json::unquoted(&given)))
            {
                settings += &format!(r#","tool_choice":{}"#, json::spelled(&choice));
            }
            let parallel = first(&["parallel_tool_calls"]).map(|given| json::cell(&given).to_lowercase());
            if let Some(given @ ("true" | "false")) = parallel.as_deref() {
                settings += &format!(r#","parallel_tool_calls":{given}"#);
            }
        }
        let tools = tools.map(|tools| json::spelled(&json::array(tools)));
        Self { prompt: prompt.map(|text| transcript::plain(Role::System, &text)), tools, settings }
    }

    /// A whole request with some messages, as JSON.
    pub fn request(&self, messages: &[&Said]) -> String {
        let messages: Vec<_> = self.prompt.iter().chain(messages.iter().copied()).collect();
        let tools = self.tools.as_ref().map_or(String::new(), |tools| format!(r#","tools":{tools}"#));
        format!(r#"{{"messages":{}{tools}{}}}"#, transcript::spelled(&messages), self.settings)
    }
}
