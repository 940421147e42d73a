//! Rewrites an expression to call `runtime`, because the CEL library neither limits its work nor keeps patterns, and
//! to call `strict`.
//!
//! Most operations take time in proportion to their operands. So it is enough to count each value that may be large
//! where it is produced, each loop before it starts, and the few functions that cost more than that.

use std::mem::take;

use cel::{
    Context, IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, operators},
};

use super::{
    ENV,
    pattern::Pattern,
    runtime::{BYTES_PER_STEP, COSTLY_FUNCTIONS, COUNT_CALL, COUNT_LOOP, COUNT_VALUE, MATCHES, RUNTIME},
    strict::{EQUALS, IN_UTC, IS_IN, WHOLE_DURATION},
    tree::{ACCUMULATOR, as_text, as_variable, children, function_of, gives_scalar},
};

const LARGE_VARIABLES: [&str; 3] = ["labels", "metadata", "resource"];
const OPERANDS: &str = "@operands";

/// Returns the patterns that the expression spells out, which it now refers to by position.
pub fn apply(tree: &mut IdedExpr) -> Result<Vec<Pattern>, String> {
    let mut rewriter = Rewriter::default();
    rewriter.visit(tree)?;
    Ok(rewriter.patterns)
}

#[derive(Default)]
struct Rewriter {
    patterns: Vec<Pattern>,
    /// The variables of the loops around the current node.
    bound: Vec<String>,
}

impl Rewriter {
    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        let may_be_large = self.may_be_large(node);
        match &mut node.expr {
            Expr::Select(select) => self.visit_container(&mut select.operand)?,
            Expr::Call(call) => node.expr = self.visit_call(take(call))?.expr,
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit(element))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key)?;
                        self.visit(&mut entry.value)?;
                    }
                }
            }
            Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
        }
        if may_be_large {
            *node = runtime_call(COUNT_VALUE, [take(node)]);
        }
        Ok(())
    }

    /// Whether the node can give a large value that is not already counted in its children.
    fn may_be_large(&self, node: &IdedExpr) -> bool {
        match &node.expr {
            Expr::Ident(name) if name == ACCUMULATOR => false,
            Expr::Ident(name) => LARGE_VARIABLES.contains(&name.as_str()) || self.bound.contains(name),
            Expr::Select(select) => !select.test,
            // The library appends in place only while a loop's step keeps the form that its macro gave it.
            Expr::Call(call) if call.args.first().and_then(as_variable) == Some(ACCUMULATOR) => false,
            Expr::Call(call) => !gives_scalar(function_of(call)) && call.func_name != operators::CONDITIONAL,
            _ => false,
        }
    }

    /// To look something up in `a.b` neither copies nor scans it.
    fn visit_container(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        match &mut node.expr {
            Expr::Ident(_) => Ok(()),
            Expr::Select(select) => self.visit_container(&mut select.operand),
            _ => self.visit(node),
        }
    }

    fn visit_call(&mut self, mut call: CallExpr) -> Result<IdedExpr, String> {
        let function = function_of(&call).to_owned();
        let is_lookup = [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&function.as_str());
        for (position, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
            if is_lookup && position == 0 {
                self.visit_container(operand)?;
            } else {
                self.visit(operand)?;
            }
        }
        if function == "matches" {
            let Ok([subject, pattern]) = <[IdedExpr; 2]>::try_from(operands_of(call)) else {
                return Err("`matches` takes one pattern, as in `name.matches(\"^web-\")`".into());
            };
            return Ok(runtime_call(MATCHES, [subject, self.pattern_argument(pattern)?]));
        }
        if call.target.is_some() && COSTLY_FUNCTIONS.contains(&function.as_str()) {
            return Ok(counted_call(&function, operands_of(call)));
        }
        match function.as_str() {
            operators::EQUALS => Ok(function_call(EQUALS, call.args)),
            operators::NOT_EQUALS => Ok(function_call(operators::LOGICAL_NOT, vec![function_call(EQUALS, call.args)])),
            operators::IN => Ok(function_call(IS_IN, call.args)),
            "duration" | "timestamp" => time_call(&function, call),
            _ => Ok(node(Expr::Call(call))),
        }
    }

    fn pattern_argument(&mut self, pattern: IdedExpr) -> Result<IdedExpr, String> {
        let Some(source) = as_text(&pattern) else {
            // A computed number must not pass for a position; adding a string to it fails.
            return Ok(function_call(operators::ADD, vec![pattern, text("")]));
        };
        self.patterns.push(Pattern::new(source)?);
        Ok(number(self.patterns.len() - 1))
    }

    fn visit_loop(&mut self, it: &mut ComprehensionExpr) -> Result<(), String> {
        let steps_per_item = steps_in(&it.loop_cond) + steps_in(&it.loop_step);
        self.visit(&mut it.iter_range)?;
        self.visit(&mut it.accu_init)?;
        it.iter_range = runtime_call(COUNT_LOOP, [number(steps_per_item), take(&mut it.iter_range)]);
        let outer = self.bound.len();
        self.bound.extend([it.iter_var.clone(), it.accu_var.clone()]);
        for part in [&mut it.loop_cond, &mut it.loop_step, &mut it.result] {
            self.visit(part)?;
        }
        self.bound.truncate(outer);
        Ok(())
    }
}

/// A call of `duration` or `timestamp`. One whose argument is written out is tried at once.
fn time_call(function: &str, call: CallExpr) -> Result<IdedExpr, String> {
    let is_computed = matches!(&call.args[..], [argument] if !matches!(argument.expr, Expr::Literal(_)));
    let is_method = call.target.is_some();
    let (strict, form) = if function == "duration" {
        let form = r#"numbers with the units h, m (minutes), s, ms, us or ns; 30 days are `duration("720h")`"#;
        (function_call(function, vec![function_call(WHOLE_DURATION, call.args)]), form)
    } else {
        let form = r#"a date, a time and an offset, as in `timestamp("2027-03-31T00:00:00Z")`"#;
        (function_call(IN_UTC, vec![function_call(function, call.args)]), form)
    };
    if is_method || !is_computed && Context::with_env(ENV.clone()).resolve(&strict).is_err() {
        return Err(format!("`{function}` takes one string of {form}"));
    }
    Ok(strict)
}

/// The steps to evaluate each node once.
fn steps_in(node: &IdedExpr) -> usize {
    let literal_bytes = match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => text.inner().len(),
        Expr::Literal(LiteralValue::Bytes(bytes)) => bytes.inner().len(),
        _ => 0,
    };
    1 + literal_bytes / BYTES_PER_STEP + children(node).into_iter().map(steps_in).sum::<usize>()
}

/// Evaluates the operands once, counts the call, and then makes it. A loop over nothing is CEL's way to name a value.
fn counted_call(function: &str, operands: Vec<IdedExpr>) -> IdedExpr {
    let operand = |position| function_call(operators::INDEX, vec![variable(OPERANDS), number(position)]);
    let args = (1..operands.len()).map(operand).collect();
    let call = CallExpr { func_name: function.into(), target: Some(Box::new(operand(0))), args };
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(Vec::new()),
        accu_var: OPERANDS.into(),
        accu_init: runtime_call(COUNT_CALL, [text(function), list(operands)]),
        result: node(Expr::Call(call)),
        ..ComprehensionExpr::default()
    })))
}

fn operands_of(call: CallExpr) -> Vec<IdedExpr> {
    call.target.map(|target| *target).into_iter().chain(call.args).collect()
}

fn runtime_call(function: &str, arguments: impl IntoIterator<Item = IdedExpr>) -> IdedExpr {
    function_call(function, std::iter::once(variable(RUNTIME)).chain(arguments).collect())
}

fn function_call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: function.into(), target: None, args }))
}

fn variable(name: &str) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

fn list(elements: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(elements)))
}

fn text(text: &str) -> IdedExpr {
    node(Expr::Literal(LiteralValue::String(text.to_owned().into())))
}

fn number(number: usize) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Int((number as i64).into())))
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
