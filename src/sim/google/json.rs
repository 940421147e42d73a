//! Reading and editing JSON of any shape without panicking.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub trait Json {
    /// The string under `key`, or `""`.
    fn text(&self, key: &str) -> &str;
    /// The array under `key`, or an empty one.
    fn list(&self, key: &str) -> &[Value];
    fn list_mut(&mut self, key: &str) -> &mut [Value];
    /// The strings of the array under `key`.
    fn texts(&self, key: &str) -> impl Iterator<Item = &str>;
    /// Sets a field. Null, `[]` and `{}` remove it instead, because Google omits empty fields.
    fn put(&mut self, key: &str, value: impl Into<Value>);
    /// Sets a field that is absent.
    fn put_default(&mut self, key: &str, value: impl Into<Value>);
    /// Removes a field and returns it, or null.
    fn pull(&mut self, key: &str) -> Value;
    fn push(&mut self, key: &str, item: impl Into<Value>);
    fn retain(&mut self, key: &str, keep: impl Fn(&Value) -> bool);
    /// Applies a JSON merge patch (RFC 7386).
    fn merge(&mut self, patch: &Value);
    /// The same object without its null, `[]` and `{}` fields.
    fn compact(self) -> Value;
}

impl Json for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn list_mut(&mut self, key: &str) -> &mut [Value] {
        self.get_mut(key).and_then(Value::as_array_mut).map(Vec::as_mut_slice).unwrap_or_default()
    }

    fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.list(key).iter().filter_map(Value::as_str)
    }

    fn put(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if is_empty(&value) {
            self.pull(key);
        } else {
            make_object(self);
            self[key] = value;
        }
    }

    fn put_default(&mut self, key: &str, value: impl Into<Value>) {
        if self[key].is_null() {
            self.put(key, value);
        }
    }

    fn pull(&mut self, key: &str) -> Value {
        self.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
    }

    fn push(&mut self, key: &str, item: impl Into<Value>) {
        match self.get_mut(key).and_then(Value::as_array_mut) {
            Some(items) => items.push(item.into()),
            None => self.put(key, vec![item.into()]),
        }
    }

    fn retain(&mut self, key: &str, keep: impl Fn(&Value) -> bool) {
        let kept: Vec<Value> = self.list(key).iter().filter(|item| keep(item)).cloned().collect();
        self.put(key, kept);
    }

    fn merge(&mut self, patch: &Value) {
        let Some(fields) = patch.as_object() else {
            *self = patch.clone();
            return;
        };
        make_object(self);
        for (key, value) in fields {
            if value.is_null() {
                self.pull(key);
            } else {
                self[key].merge(value);
            }
        }
    }

    fn compact(mut self) -> Value {
        if let Some(fields) = self.as_object_mut() {
            fields.retain(|_, value| !is_empty(value));
        }
        self
    }
}

fn make_object(value: &mut Value) {
    if !value.is_object() {
        *value = Value::Object(Map::new());
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

/// Parses JSON that the simulator wrote itself.
pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// An integer that may be written as a string, as Google's 64-bit ones are.
pub fn integer(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// Eight bytes of hash in URL-safe base64: the look of a fingerprint or an etag.
pub fn digest(content: &str) -> String {
    URL_SAFE.encode(&Sha256::digest(content)[..8])
}

/// The last segment of a path or link.
pub fn leaf(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The paths of an `updateMask`, in the camelCase of the JSON fields.
pub fn mask_paths(mask: &str) -> Vec<String> {
    let camel = |path: &str| {
        let mut words = path.trim().split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words.fold(first, |joined, word| joined + &capitalized(word))
    };
    mask.split(',').map(camel).collect()
}

pub fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
