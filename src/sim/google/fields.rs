//! The standard `fields` parameter, which drops everything that it does not name.

use std::collections::BTreeMap;

use serde_json::Value;

const MAX_DEPTH: usize = 32;

/// A parsed selector such as `items/*/disks(name,labels),nextPageToken`.
#[derive(Default)]
pub struct Selector {
    whole: bool,
    children: BTreeMap<String, Selector>,
}

impl Selector {
    pub fn parse(text: &str) -> Option<Self> {
        let mut selector = Self::default();
        selector.read_list(text, 0)?.is_empty().then_some(selector)
    }

    /// Reads `a,b/c,d(e)` and returns what follows it.
    fn read_list<'a>(&mut self, mut text: &'a str, depth: usize) -> Option<&'a str> {
        loop {
            text = self.read_item(text, depth)?;
            match text.strip_prefix(',') {
                Some(rest) => text = rest,
                None => return Some(text),
            }
        }
    }

    fn read_item<'a>(&mut self, text: &'a str, depth: usize) -> Option<&'a str> {
        let (name, rest) = text.split_at(text.find([',', '/', '.', '(', ')']).unwrap_or(text.len()));
        let name = name.trim();
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
        if depth > MAX_DEPTH || !(is_name || name == "*") {
            return None;
        }
        let child = self.children.entry(name.to_owned()).or_default();
        if let Some(rest) = rest.strip_prefix(['/', '.']) {
            child.read_item(rest, depth + 1)
        } else if let Some(rest) = rest.strip_prefix('(') {
            child.read_list(rest, depth + 1)?.strip_prefix(')')
        } else {
            child.whole = true;
            Some(rest)
        }
    }

    pub fn apply(&self, value: &mut Value) {
        keep_selected(&[self], value);
    }
}

/// Several selectors can reach one value, as `a/b` and `*/c` do. What any of them names is kept.
fn keep_selected(selectors: &[&Selector], value: &mut Value) {
    match value {
        _ if selectors.iter().any(|selector| selector.whole) => {}
        Value::Array(items) => items.iter_mut().for_each(|item| keep_selected(selectors, item)),
        Value::Object(fields) => fields.retain(|name, field| {
            let children = selectors.iter().flat_map(|parent| [parent.children.get(name), parent.children.get("*")]);
            let children: Vec<&Selector> = children.flatten().collect();
            // A path that goes on below a scalar names nothing.
            let has_parts = field.is_object() || field.is_array();
            let is_selected = children.iter().any(|child| child.whole || has_parts);
            if is_selected {
                keep_selected(&children, field);
            }
            is_selected
        }),
        _ => {}
    }
}
