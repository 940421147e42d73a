//! The functions that a rewritten expression calls to count its work and to match patterns.
//!
//! Their names start with `@`, which no author can write, and each takes the evaluation's `Runtime` first.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE, Type},
        value::{CowVal, StaticVal, Val},
    },
};

use super::pattern::Pattern;

/// A step is one operation, one value handled, or `BYTES_PER_STEP` of text.
pub const MAX_STEPS: usize = 1_000_000;
pub const BYTES_PER_STEP: usize = 32;
/// A search costs at most the text's length times the size of what is sought, and nearly always far less.
const COMPARISONS_PER_STEP: usize = 1024;
const STEPS_PER_PATTERN_BYTE: usize = 16;

pub const RUNTIME: &str = "@runtime";
/// `(runtime, value)` counts the value's size, and gives it back.
pub const COUNT_VALUE: &str = "@count_value";
/// `(runtime, steps, range)` counts `steps` for each item of a loop's range, and gives the range back.
pub const COUNT_LOOP: &str = "@count_loop";
/// `(runtime, function, operands)` counts a call of one of `COSTLY_FUNCTIONS`, and gives the operands back.
pub const COUNT_CALL: &str = "@count_call";
/// `(runtime, text, pattern)`. The pattern is a string, or the position of one that was compiled at load.
pub const MATCHES: &str = "@matches";

/// These can take far more time or memory than their operands' size, so they are counted before they run.
pub const COSTLY_FUNCTIONS: [&str; 5] = ["replace", "join", "split", "indexOf", "lastIndexOf"];

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let functions: [(&str, usize, Function); 4] = [
        (COUNT_VALUE, 2, count_value),
        (COUNT_LOOP, 3, count_loop),
        (COUNT_CALL, 3, count_call),
        (MATCHES, 3, matches),
    ];
    for (name, arity, function) in functions {
        env.add_overload(name, name, (0..arity).map(|_| DYN_TYPE).collect(), function)?;
    }
    Ok(())
}

/// The state of one evaluation.
#[derive(Debug)]
pub struct Runtime {
    steps: AtomicUsize,
    patterns: Arc<[Pattern]>,
}

impl Runtime {
    pub fn new(patterns: Arc<[Pattern]>) -> Self {
        Self { steps: AtomicUsize::new(0), patterns }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps.load(Ordering::Relaxed) > MAX_STEPS
    }

    fn spend(&self, steps: usize) -> Result<(), ExecutionError> {
        self.steps.store(self.steps.load(Ordering::Relaxed).saturating_add(steps), Ordering::Relaxed);
        if self.is_exhausted() { Err(ExecutionError::function_error(RUNTIME, "too many steps")) } else { Ok(()) }
    }
}

impl StaticVal for Runtime {}

impl Val for Runtime {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: Type = Type::new_unspecified_type(RUNTIME);
        &TYPE
    }

    /// The evaluator only borrows an argument, so it never makes this copy.
    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(Self { steps: self.steps.load(Ordering::Relaxed).into(), patterns: self.patterns.clone() })
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

fn runtime_of<'a>(arguments: &'a [CowVal<'_, '_>]) -> &'a Runtime {
    arguments[0].downcast_ref().expect("the rewrite passes the runtime first")
}

fn text_of<'a>(value: &'a (dyn Val + '_)) -> Option<&'a str> {
    value.downcast_ref::<CelString>().map(CelString::inner)
}

fn position_of(value: &dyn Val) -> Option<usize> {
    usize::try_from(*value.downcast_ref::<CelInt>()?.inner()).ok()
}

fn length_of(value: &dyn Val) -> usize {
    value.as_sizer().and_then(|sizer| position_of(&sizer.size())).unwrap_or_default()
}

fn count_value<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    runtime_of(&arguments).spend(steps_to_copy(arguments[1].as_ref()))?;
    Ok(arguments.swap_remove(1))
}

fn count_loop<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let steps_per_item = position_of(arguments[1].as_ref()).unwrap_or_default();
    runtime_of(&arguments).spend(length_of(arguments[2].as_ref()).saturating_mul(steps_per_item))?;
    Ok(arguments.swap_remove(2))
}

fn count_call<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let function = text_of(arguments[1].as_ref()).unwrap_or_default();
    // Operands of the wrong type cost nothing: the function itself refuses them.
    let steps = arguments[2].downcast_ref::<CelList>().and_then(|operands| steps_to_call(function, operands));
    runtime_of(&arguments).spend(steps.unwrap_or_default())?;
    Ok(arguments.swap_remove(2))
}

fn matches<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let refused = || ExecutionError::function_error("matches", "it takes a text and a valid pattern");
    let runtime = runtime_of(&arguments);
    let text = text_of(arguments[1].as_ref()).ok_or_else(refused)?;
    let computed;
    let pattern = match text_of(arguments[2].as_ref()) {
        Some(source) => {
            runtime.spend(source.len() * STEPS_PER_PATTERN_BYTE)?;
            computed = Pattern::new(source).map_err(|_| refused())?;
            runtime.spend(computed.compiled_size(text))?;
            &computed
        }
        None => position_of(arguments[2].as_ref()).and_then(|at| runtime.patterns.get(at)).ok_or_else(refused)?,
    };
    runtime.spend(text.len().saturating_mul(pattern.size()) / COMPARISONS_PER_STEP)?;
    Ok(CowVal::owned(CelBool::from(pattern.is_match(text).ok_or_else(refused)?)))
}

fn steps_to_copy(value: &dyn Val) -> usize {
    let contents = if let Some(text) = text_of(value) {
        text.len() / BYTES_PER_STEP
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(0, steps_to_copy)
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|item| steps_to_copy(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.iter().map(|(key, item)| steps_to_copy(key.inner()) + steps_to_copy(item.as_ref())).sum()
    } else if value.downcast_ref::<CelBytes>().is_some() {
        length_of(value) / BYTES_PER_STEP
    } else {
        0
    };
    1 + contents
}

fn steps_to_call(function: &str, operands: &[Box<dyn Val + '_>]) -> Option<usize> {
    let text = |position: usize| text_of(operands.get(position)?.as_ref());
    // `replace` and `split` take a limit on their number of pieces, which is last.
    let pieces = || {
        let limit = operands.last().and_then(|last| position_of(last.as_ref())).unwrap_or(usize::MAX);
        Some(text(0)?.matches(text(1)?).take(limit).count())
    };
    Some(match function {
        "replace" => pieces()?.saturating_mul(text(2)?.len()) / BYTES_PER_STEP,
        "join" => length_of(operands.first()?.as_ref()).saturating_mul(text(1)?.len()) / BYTES_PER_STEP,
        "split" => pieces()?,
        _ => text(0)?.len().saturating_mul(text(1)?.len()) / COMPARISONS_PER_STEP,
    })
}
