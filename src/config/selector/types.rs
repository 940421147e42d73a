//! Refuses a comparison of unlike types, which CEL would answer with false. `strict` fails those that only a run shows.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use super::{
    fields::{self, INT64},
    tree::{ACCUMULATOR, as_text, as_variable, children, function_of},
};

/// The types that a value is known to take. It is empty if none is known, and for null, which compares with any value.
type Types = BTreeSet<Type>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Type {
    /// One whose parts, if it has any, are not known.
    Named(&'static str),
    List(Types),
    /// The keys and the values.
    Map(Types, Types),
    Optional(Types),
    /// What `resource` has at this path.
    Field(String),
}

impl Type {
    fn name(&self) -> Option<&'static str> {
        match self {
            Self::Named(name) => Some(name),
            Self::List(_) => Some("list"),
            Self::Map(..) => Some("map"),
            Self::Optional(_) => Some("optional"),
            Self::Field(path) if path.is_empty() => Some("map"),
            Self::Field(path) => fields::type_of(path).map(|name| if name == INT64 { "string" } else { name }),
        }
    }
}

pub fn check(tree: &IdedExpr) -> Result<(), String> {
    types_of(tree, &[]).map(drop)
}

/// `bound` holds the variables of the loops around `node`, innermost last.
fn types_of(node: &IdedExpr, bound: &[(&str, &Types)]) -> Result<Types, String> {
    if let Expr::Comprehension(it) = &node.expr {
        return of_loop(it, bound);
    }
    let parts = children(node).into_iter().map(|child| types_of(child, bound)).collect::<Result<Vec<_>, _>>()?;
    let is_optional = |entry: &EntryExpr| matches!(entry, EntryExpr::MapEntry(entry) if entry.optional);
    Ok(match &node.expr {
        Expr::Literal(LiteralValue::String(_)) => named("string"),
        Expr::Literal(LiteralValue::Boolean(_)) => named("bool"),
        Expr::Literal(LiteralValue::Bytes(_)) => named("bytes"),
        Expr::Literal(LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_)) => named("number"),
        Expr::Ident(name) => {
            bound.iter().rfind(|(it, _)| it == name).map_or_else(|| of_variable(name), |(_, types)| (*types).clone())
        }
        Expr::Select(select) if select.test => named("bool"),
        Expr::Select(select) => member(&parts[0], Some(&select.field)),
        Expr::List(list) if list.optional_indices.is_empty() => [Type::List(union(&parts))].into(),
        Expr::Map(map) if !map.entries.iter().any(|entry| is_optional(&entry.expr)) => {
            [Type::Map(union(parts.iter().step_by(2)), union(parts.iter().skip(1).step_by(2)))].into()
        }
        Expr::Call(call) => {
            check_comparison(call, &parts)?;
            of_call(call, &parts)
        }
        _ => Types::new(),
    })
}

fn of_variable(name: &str) -> Types {
    match name {
        "kind" | "name" | "project" | "zone" | "region" | "group" | "maker" | "creator" => named("string"),
        "gke" | "boot" | "windows" | "uefi" => named("bool"),
        "labels" | "project_labels" | "metadata" | "finding" => [Type::Map(named("string"), named("string"))].into(),
        "folders" => [Type::List(named("string"))].into(),
        "now" => named("timestamp"),
        "resource" => field(String::new()),
        _ => Types::new(),
    }
}

fn of_loop(it: &ComprehensionExpr, bound: &[(&str, &Types)]) -> Result<Types, String> {
    let item = flattened(items(&types_of(&it.iter_range, bound)?));
    let start = flattened(types_of(&it.accu_init, bound)?);
    let bound = [bound, &[(it.iter_var.as_str(), &item), (it.accu_var.as_str(), &start)]].concat();
    let step = types_of(&it.loop_step, &bound)?;
    if as_variable(&it.result) == Some(ACCUMULATOR) { Ok(step) } else { types_of(&it.result, &bound) }
}

/// A variable forgets the parts of its lists and maps, or a chain of loops could double a type's size with each link.
fn flattened(types: Types) -> Types {
    let flat = |it: Type| match it {
        Type::List(_) => Type::Named("list"),
        Type::Map(..) => Type::Named("map"),
        Type::Optional(value) => Type::Optional(flattened(unwrapped(&value))),
        Type::Named(_) | Type::Field(_) => it,
    };
    types.into_iter().map(flat).collect()
}

/// `operands` starts with the call's target, if it has one.
fn of_call(call: &CallExpr, operands: &[Types]) -> Types {
    let key = || call.args.get(1).and_then(as_text);
    let is = |types: &Types, name| types.contains(&Type::Named(name));
    match (function_of(call), operands) {
        (op::INDEX, [container, _]) => member(container, key()),
        (op::OPT_INDEX | op::OPT_SELECT, [container, _]) => {
            [Type::Optional(member(&unwrapped(container), key()))].into()
        }
        ("orValue", [optional, default]) => &unwrapped(optional) | default,
        ("value", [optional]) => unwrapped(optional),
        ("of" | "ofNonZeroValue", [.., value]) => [Type::Optional(value.clone())].into(),
        (op::ADD, [left, right]) if is(left, "timestamp") || is(right, "timestamp") => named("timestamp"),
        (op::SUBSTRACT, [_, right]) if is(right, "timestamp") => named("duration"),
        (op::SUBSTRACT, [left, right]) if is(right, "duration") => left.clone(),
        (op::ADD, [left, right]) if is(left, "duration") != is(right, "duration") => Types::new(),
        (op::ADD | "or", [left, right]) | (op::CONDITIONAL, [_, left, right]) => left | right,
        (op::SUBSTRACT, [_, right]) | (op::NEGATE, [right]) => right.clone(),
        (
            op::MULTIPLY | op::DIVIDE | op::MODULO | "size" | "int" | "uint" | "double" | "indexOf" | "lastIndexOf",
            _,
        ) => named("number"),
        (getter, _) if getter.starts_with("get") => named("number"),
        ("string" | "charAt" | "join" | "lowerAscii" | "upperAscii" | "replace" | "substring" | "trim", _) => {
            named("string")
        }
        ("bool" | "contains" | "startsWith" | "endsWith" | "matches" | "hasValue", _) => named("bool"),
        (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT | op::EQUALS | op::NOT_EQUALS | op::IN, _) => named("bool"),
        (function, _) if ORDERINGS.contains(&function) => named("bool"),
        ("split", _) => [Type::List(named("string"))].into(),
        ("timestamp", _) => named("timestamp"),
        ("duration", _) => named("duration"),
        ("type", _) => named("type"),
        _ => Types::new(),
    }
}

fn named(name: &'static str) -> Types {
    [Type::Named(name)].into()
}

fn field(path: String) -> Types {
    fields::leads_to_any(&path).then_some(Type::Field(path)).into_iter().collect()
}

fn union<'t>(all: impl IntoIterator<Item = &'t Types>) -> Types {
    all.into_iter().flatten().cloned().collect()
}

fn unwrapped(types: &Types) -> Types {
    let inside = |it: &Type| match it {
        Type::Optional(value) => value.clone(),
        Type::Named("optional") => Types::new(),
        other => [other.clone()].into(),
    };
    types.iter().flat_map(inside).collect()
}

/// What a lookup gives. `key` is absent if it is a position, or computed.
fn member(container: &Types, key: Option<&str>) -> Types {
    let inside = |it: &Type| match (it, key) {
        (Type::List(values) | Type::Map(_, values), _) => values.clone(),
        (Type::Optional(value), _) => [Type::Optional(member(value, key))].into(),
        (Type::Field(path), Some(key)) => field(if path.is_empty() { key.into() } else { format!("{path}.{key}") }),
        (Type::Field(path), None) => field(format!("{path}[]")),
        (Type::Named(_), _) => Types::new(),
    };
    // The values of a map that is written out may differ by key.
    let is_mixed =
        |it: &&Type| matches!(it, Type::List(values) | Type::Map(_, values) if clash(values, values).is_some());
    container.iter().filter(|it| !is_mixed(it)).flat_map(inside).collect()
}

/// What `in` searches and a loop goes over.
fn items(container: &Types) -> Types {
    let inside = |it: &Type| match it {
        Type::List(items) | Type::Map(items, _) => items.clone(),
        Type::Field(path) => field(format!("{path}[]")),
        Type::Named(_) | Type::Optional(_) => Types::new(),
    };
    container.iter().flat_map(inside).collect()
}

/// The names of a type on the left and an unlike one on the right.
fn clash(left: &Types, right: &Types) -> Option<[&'static str; 2]> {
    left.iter().flat_map(|left| right.iter().map(move |right| (left, right))).find_map(|pair| match pair {
        (Type::Optional(left), Type::Optional(right)) | (Type::List(left), Type::List(right)) => clash(left, right),
        (left, right) => Some([left.name()?, right.name()?]).filter(|[left, right]| left != right),
    })
}

const ORDERINGS: [&str; 4] = [op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS];

fn check_comparison(call: &CallExpr, operands: &[Types]) -> Result<(), String> {
    let (function, [left, right]) = (function_of(call), operands) else { return Ok(()) };
    let (is_ordering, is_search) = (ORDERINGS.contains(&function), function == op::IN);
    if !(is_ordering || is_search || function == op::EQUALS || function == op::NOT_EQUALS) {
        return Ok(());
    }
    let is_null = |node: &IdedExpr| matches!(node.expr, Expr::Literal(LiteralValue::Null));
    for (side, types) in operands.iter().enumerate().filter(|(side, _)| !is_search && is_null(&call.args[1 - side])) {
        if types.iter().any(|it| it.name() == Some("optional")) {
            let not = if function == op::EQUALS { "!" } else { "" };
            return Err(format!("an optional is never null; write `{not}{}.hasValue()`", spelling(&call.args[side])));
        }
    }
    let (operator, right) = (function.trim_matches(['_', '@']), &if is_search { items(right) } else { right.clone() });
    let Some([one, other]) = clash(left, right).or_else(|| clash(right, right).filter(|_| is_search)) else {
        let is_int64 = |it: &Type| matches!(it, Type::Field(path) if fields::type_of(path) == Some(INT64));
        return match [left, right].iter().position(|side| is_ordering && side.iter().any(is_int64)) {
            Some(side) => Err(format!(
                "`{operator}` would put numbers in the order of text; write `int({})`, and compare it with a number",
                spelling(&call.args[side])
            )),
            None => Ok(()),
        };
    };
    // No conversion helps if it is the items that differ, or if the other side has several types.
    let can_convert = |side: &Types, has, to| side.iter().any(|it| it.name() == Some(has)) && clash(to, to).is_none();
    let mut ways = Vec::new();
    ways.extend(converted(&call.args[0], one, other, is_ordering).filter(|_| can_convert(left, one, right)));
    ways.extend(
        converted(&call.args[1], other, one, is_ordering).filter(|_| !is_search && can_convert(right, other, left)),
    );
    let advice = match ways.join("` or `") {
        ways if !ways.is_empty() => format!("write `{ways}`"),
        _ if one == "list" || other == "list" => "to look for an item of a list, write `ITEM in LIST`".into(),
        _ => "give both sides the same type, with each default and each item of a list".into(),
    };
    Err(format!("`{operator}` compares unlike types, {one} and {other}; {advice}"))
}

/// How to write an operand so that it has the type that it is compared with.
fn converted(operand: &IdedExpr, has: &str, wanted: &str, is_ordering: bool) -> Option<String> {
    let written = spelling(operand);
    match (has, wanted, as_text(operand)) {
        ("optional", "string", _) => Some(format!("{written}.orValue(\"\")")),
        ("optional", ..) => Some(format!("{written}.orValue(DEFAULT)")),
        ("string", "number", Some(text)) => text.parse::<f64>().is_ok().then(|| text.into()),
        ("string", "bool", Some(text)) => text.parse::<bool>().is_ok().then(|| text.into()),
        ("string", "number", None) => Some(format!("int({written})")),
        ("string", "bool" | "timestamp" | "duration", _) => Some(format!("{wanted}({written})")),
        ("number" | "bool", "string", _) if !is_ordering && matches!(operand.expr, Expr::Literal(_)) => {
            Some(format!("\"{written}\""))
        }
        _ => None,
    }
}

/// An operand as its author wrote it, as far as it is simple.
fn spelling(node: &IdedExpr) -> String {
    let parts: Vec<_> = children(node).into_iter().map(spelling).collect();
    match (&node.expr, &parts[..]) {
        (Expr::Ident(name), _) => name.clone(),
        (Expr::Literal(LiteralValue::String(text)), _) => format!("{:?}", text.inner()),
        (Expr::Literal(LiteralValue::Int(number)), _) => number.inner().to_string(),
        (Expr::Literal(LiteralValue::Boolean(truth)), _) => truth.inner().to_string(),
        (Expr::Select(select), [operand]) => format!("{operand}.{}", select.field),
        (Expr::Call(call), [target, argument]) => match function_of(call) {
            op::OPT_SELECT => format!("{target}.?{}", argument.trim_matches('"')),
            op::INDEX => format!("{target}[{argument}]"),
            op::OPT_INDEX => format!("{target}[?{argument}]"),
            "orValue" => format!("{target}.orValue({argument})"),
            _ => "...".into(),
        },
        _ => "...".into(),
    }
}
