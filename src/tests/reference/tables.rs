//! Markdown tables, and a JSON Schema's objects as such tables.

use serde_json::Value;

pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line =
        |cells: [String; N]| format!("| {} |", cells.map(|it| it.replace('|', "\\|").replace('\n', " ")).join(" | "));
    let head = [line(heading.map(String::from)), format!("|{}", "---|".repeat(N))];
    head.into_iter().chain(rows.into_iter().map(line)).collect::<Vec<_>>().join("\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn description(node: &Value) -> &str {
    node["description"].as_str().unwrap_or_default()
}

/// The ways in which a node can be written: itself, unless it is a choice.
pub fn choices(node: &Value) -> Vec<&Value> {
    let choices: Vec<_> = ["oneOf", "anyOf", "allOf"].iter().flat_map(|word| items(&node[word])).collect();
    if choices.is_empty() { vec![node] } else { choices }
}

pub struct Schema(pub Value);

impl Schema {
    /// The node itself, or the definition that it refers to.
    pub fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        node["$ref"].as_str().and_then(|path| self.0.pointer(path.strip_prefix('#')?)).unwrap_or(node)
    }

    /// Every plain form that a node can take, through references and choices. Null only means "left out".
    fn forms<'a>(&'a self, node: &'a Value) -> Vec<&'a Value> {
        let node = self.resolve(node);
        match choices(node)[..] {
            [only] if std::ptr::eq(only, node) => (node["type"] != "null").then_some(node).into_iter().collect(),
            ref several => several.iter().flat_map(|choice| self.forms(choice)).collect(),
        }
    }

    /// The mappings that a node is, or is a list of.
    pub fn mappings<'a>(&'a self, node: &'a Value) -> Vec<&'a Value> {
        let inner = |form: &'a Value| form.get("items").map_or_else(|| vec![form], |item| self.mappings(item));
        self.forms(node).into_iter().flat_map(inner).filter(|form| form.get("properties").is_some()).collect()
    }

    fn type_of(&self, node: &Value) -> String {
        let mut words = Vec::new();
        for form in self.forms(node) {
            let values: Vec<_> = items(&form["enum"]).chain(form.get("const")).filter_map(Value::as_str).collect();
            let types = items(&form["type"]).chain([&form["type"]]).filter_map(Value::as_str);
            words.extend(values.iter().map(|value| format!("`{value}`")));
            words.extend(types.filter(|name| values.is_empty() && *name != "null").map(|name| match name {
                "array" => format!("list: {}", self.type_of(&form["items"])),
                "object" => "mapping".into(),
                "string" => "text".into(),
                "integer" => "number".into(),
                other => other.to_owned(),
            }));
        }
        words.dedup();
        words.join(", ")
    }

    /// A mapping's fields with whether each is required, the required ones first.
    pub fn fields<'a>(&self, mapping: &'a Value) -> Vec<(&'a str, &'a Value, bool)> {
        let required: Vec<_> = items(&mapping["required"]).filter_map(Value::as_str).collect();
        let rank = |name: &str| required.iter().position(|it| *it == name);
        let properties = mapping["properties"].as_object().into_iter().flatten();
        let mut fields: Vec<_> = properties.map(|(name, node)| (name.as_str(), node, rank(name).is_some())).collect();
        fields.sort_by_key(|(name, ..)| rank(name).unwrap_or(usize::MAX));
        fields
    }

    pub fn table<'a>(&self, fields: impl IntoIterator<Item = (&'a str, &'a Value, bool)>) -> String {
        let row = |(name, node, required): (&str, &Value, bool)| {
            let default = match &node["default"] {
                _ if required => "required".into(),
                value @ (Value::Bool(_) | Value::Number(_)) => format!("`{value}`"),
                _ => String::new(),
            };
            [format!("`{name}`"), self.type_of(node), default, description(node).into()]
        };
        table(["Field", "Type", "Default", "Meaning"], fields.into_iter().map(row))
    }
}
