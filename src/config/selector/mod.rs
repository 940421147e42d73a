//! CEL expressions over one resource.
//!
//! At load an expression is parsed, its names and comparisons are checked (`usage`, `types`), and it is rewritten
//! (`rewrite`) to count its own work and use compiled patterns (`runtime`), and to fail where CEL is lenient (`strict`).

mod any_of;
mod facts;
mod fields;
mod findings;
mod pattern;
mod rewrite;
mod runtime;
mod shown;
mod strict;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod usage;

use std::{
    str::FromStr,
    sync::{Arc, LazyLock},
};

pub use any_of::AnyOf;
use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::{
        types::CelBool,
        value::{CowVal, Val},
    },
    context::VariableResolver,
};
pub use facts::{CheckKind, Facts, Kind, Resource};
pub use findings::{FindingFacts, FindingSelector};
pub(super) use pattern::Pattern;
use runtime::{MAX_STEPS, RUNTIME, Runtime};
use usage::Usage;

use super::scalars::from_text;
use crate::model::FieldsRead;
#[cfg(feature = "sim")]
use crate::model::Selection;

from_text!(Selector);

pub const MAX_EXPRESSION_BYTES: usize = 4096;
pub const MAX_EXPRESSION_DEPTH: usize = 32;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the strings extension fits the standard library");
    runtime::declare(&mut env).expect("no function of the library starts with `@`");
    strict::declare(&mut env).expect("no function of the library starts with `@`");
    Arc::new(env)
});

#[derive(Debug)]
pub struct Selector {
    source: String,
    tree: IdedExpr,
    usage: Usage,
    patterns: Arc<[Pattern]>,
}

impl Selector {
    /// As it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the variable appears. Some cost API calls, which are made only if it does.
    pub fn uses(&self, variable: &str) -> bool {
        self.usage.variables.contains(variable)
    }

    /// Whether it may read a key of a VM's metadata that is not one of these.
    #[cfg(feature = "sim")]
    pub fn reads_metadata_beyond(&self, keys: &[&str]) -> bool {
        let FieldsRead { resource, metadata_keys } = &self.usage.fields;
        let is_known = |key: &String| keys.contains(&key.as_str());
        resource.contains("metadata") || !matches!(metadata_keys, Selection::Only(read) if read.iter().all(is_known))
    }

    pub(super) fn fields_read(&self) -> &FieldsRead {
        &self.usage.fields
    }

    /// The patterns that it spells out.
    pub(super) fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    /// The error never quotes a value of the resource, which could be a secret from VM metadata.
    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, String> {
        self.evaluate_with(|variable| facts.value_of(variable, &self.usage.fields))
    }

    fn over(variables: &'static [&'static str], source: &str) -> Result<Self, String> {
        let mut tree = parse(source)?;
        let usage = Usage::of(&tree, variables)?;
        types::check(&tree)?;
        let patterns = rewrite::apply(&mut tree)?;
        Ok(Self { source: source.into(), tree, usage, patterns: patterns.into() })
    }

    fn evaluate_with<'a>(&self, value_of: impl Fn(&str) -> Box<dyn Val + 'a>) -> Result<bool, String> {
        let values = self.usage.variables.iter().map(|&name| (name, value_of(name)));
        let variables = Variables { values: values.collect(), runtime: Runtime::new(self.patterns.clone()) };
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(&variables);
        let result = Value::resolve_val(&self.tree, &context);
        // `||` and `exists` can swallow the error, so the count itself is asked.
        if variables.runtime.is_exhausted() {
            return Err(format!("it takes more than {MAX_STEPS} steps on this resource"));
        }
        let value = result.map_err(|error| self.explain(error))?;
        match value.downcast_ref::<CelBool>() {
            Some(verdict) => Ok(*verdict.inner()),
            None => Err(format!("it gives a {}, not true or false", value.get_type().name())),
        }
    }

    fn explain(&self, error: ExecutionError) -> String {
        match error {
            ExecutionError::NoSuchKey(key) if self.usage.words.contains(&*key) => format!("there is no key `{key}`"),
            ExecutionError::NoSuchKey(_) => "a key is missing".into(),
            ExecutionError::NoSuchOverload(error) => error.to_string(),
            ExecutionError::FunctionError { function, message } if function == strict::EQUALS => message,
            ExecutionError::FunctionError { function, .. } => format!("`{function}` refused its argument"),
            ExecutionError::IndexOutOfBounds(_) => "an index is past the end of its list".into(),
            _ => "its values do not fit their operators".into(),
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        Self::over(usage::VARIABLES, source)
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("an expression is at most {MAX_EXPRESSION_BYTES} bytes; split it into several rules"));
    }
    let parser = ENV.parser().max_recursion_depth(MAX_EXPRESSION_DEPTH as u16);
    parser.parse(source).map_err(|errors| match errors.errors.first() {
        Some(error) if error.msg.to_lowercase().contains("recursion") => {
            format!("an expression nests at most {MAX_EXPRESSION_DEPTH} deep; split it into several rules")
        }
        Some(error) => format!("not valid CEL at character {}: {}", error.pos.1, error.msg),
        None => "not valid CEL".into(),
    })
}

/// What one evaluation sees.
struct Variables<'a> {
    values: Vec<(&'static str, Box<dyn Val + 'a>)>,
    runtime: Runtime,
}

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        if variable == RUNTIME {
            // It is the first argument of every counted call, so without it each fails before doing any work.
            return if self.runtime.is_exhausted() { None } else { Some(CowVal::Borrowed(&self.runtime)) };
        }
        let (_, value) = self.values.iter().find(|(name, _)| *name == variable)?;
        Some(CowVal::Borrowed(value.as_ref()))
    }
}
