//! What a rewritten expression calls where the CEL library would give a wrong answer in place of an error.

use std::sync::LazyLock;

use cel::{
    DeclarationError, Env, ExecutionError,
    common::{
        functions::Function,
        types::{CelBool, CelList, CelMap, CelOptional, CelString, CelTimestamp, DYN_TYPE, Kind},
        value::{CowVal, Val},
    },
};
use regex_automata::meta::Regex;

/// `(left, right)` is `==`, but fails on unlike types.
pub const EQUALS: &str = "@equals";
/// `(item, container)` is `in`, but fails on unlike types.
pub const IS_IN: &str = "@is_in";
/// `(value)` gives back the argument of `duration`, unless the library would read only its start: `6m` of `6months`.
pub const WHOLE_DURATION: &str = "@whole_duration";
/// `(timestamp)` drops the offset, in which the library's getters would answer.
pub const IN_UTC: &str = "@in_utc";

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let functions: [(&str, usize, Function); 4] =
        [(EQUALS, 2, equals), (IS_IN, 2, is_in), (WHOLE_DURATION, 1, whole_duration), (IN_UTC, 1, in_utc)];
    for (name, arity, function) in functions {
        env.add_overload(name, name, (0..arity).map(|_| DYN_TYPE).collect(), function)?;
    }
    Ok(())
}

fn equals<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    check_alike(arguments[0].as_ref(), arguments[1].as_ref())?;
    Ok(CowVal::owned(CelBool::from(arguments[0] == arguments[1])))
}

fn is_in<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let (sought, container) = (arguments[0].as_ref(), arguments[1].as_ref());
    if let Some(list) = container.downcast_ref::<CelList>() {
        list.iter().try_for_each(|item| check_alike(sought, item.as_ref()))?;
    } else if let Some(map) = container.downcast_ref::<CelMap>() {
        map.keys().try_for_each(|key| check_alike(sought, key.inner()))?;
    }
    let container = container.as_container().ok_or_else(|| ExecutionError::function_error("in", "no list or map"))?;
    Ok(CowVal::owned(CelBool::from(container.contains(sought)?)))
}

/// The error names types, and never a value.
fn check_alike(left: &dyn Val, right: &dyn Val) -> Result<(), ExecutionError> {
    let is_number = |kind| matches!(kind, Kind::Int | Kind::UInt | Kind::Double);
    let is_optional = |value: &dyn Val| value.downcast_ref::<CelOptional>().is_some();
    let (one, other) = (left.get_type(), right.get_type());
    if let (Some(left), Some(right)) = (left.downcast_ref::<CelList>(), right.downcast_ref::<CelList>()) {
        left.iter().zip(right.iter()).try_for_each(|(left, right)| check_alike(left.as_ref(), right.as_ref()))
    } else if let (Some(left), Some(right)) = (left.downcast_ref::<CelMap>(), right.downcast_ref::<CelMap>()) {
        let mut pairs = left.iter().filter_map(|(key, left)| Some((left, right.inner().get(key)?)));
        pairs.try_for_each(|(left, right)| check_alike(left.as_ref(), right.as_ref()))
    } else if let (Some(left), Some(right)) = (left.downcast_ref::<CelOptional>(), right.downcast_ref::<CelOptional>())
    {
        left.option().zip(right.option()).map_or(Ok(()), |(left, right)| check_alike(left, right))
    } else if one.kind() == other.kind()
        || is_number(one.kind()) && is_number(other.kind())
        || [one.kind(), other.kind()].contains(&Kind::NullType) && !is_optional(left) && !is_optional(right)
    {
        Ok(())
    } else {
        let message = format!("it compares unlike types, {} and {}", one.name(), other.name());
        Err(ExecutionError::function_error(EQUALS, message))
    }
}

fn whole_duration<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    static DURATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[+-]?(0|([0-9]*\.?[0-9]+(h|m|s|ms|us|ns))+)$").expect("the pattern is valid"));
    if arguments[0].downcast_ref::<CelString>().is_some_and(|text| !DURATION.is_match(text.inner())) {
        return Err(ExecutionError::function_error("duration", "not a duration"));
    }
    Ok(arguments.swap_remove(0))
}

fn in_utc<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let time = arguments[0].downcast_ref::<CelTimestamp>().expect("the rewrite passes the result of `timestamp`");
    Ok(CowVal::owned(CelTimestamp::from(time.inner().to_utc().fixed_offset())))
}
