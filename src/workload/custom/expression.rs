//! Arithmetic on a cell's size, work group and params, by minijinja, whose integers never wrap.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::{Environment, UndefinedBehavior, Value};

use crate::job::Number;
use crate::model::cell::ParamValue;
use crate::workload::Unfit;

/// minijinja recurses once for each term, and a thread's stack may be as small as 1 MiB.
const MAX_LENGTH: usize = 4000;

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 4] =
    [("sqrt", f64::sqrt), ("log2", f64::log2), ("floor", f64::floor), ("ceil", f64::ceil)];

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = Environment::empty();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, function) in FUNCTIONS {
        engine.add_function(name, move |x: f64| value_of(function(x)));
    }
    engine.add_function("min", |a: Value, b: Value| a.min(b));
    engine.add_function("max", |a: Value, b: Value| a.max(b));
    engine
});

/// A whole number stays an integer, so that it can be a count.
fn value_of(real: f64) -> Value {
    match Number::from_f64(real) {
        Number::Whole(whole) => Value::from(whole as i64),
        Number::Real(real) => Value::from(real),
    }
}

/// The values that a cell gives to names.
#[derive(Default)]
pub struct Variables(BTreeMap<String, Value>);

impl Variables {
    pub fn set_count(&mut self, name: &str, count: u64) {
        self.0.insert(name.into(), count.into());
    }

    pub fn set_param(&mut self, name: &str, param: &ParamValue) {
        let value = param.as_f64().map_or_else(|| param.to_string().into(), value_of);
        self.0.insert(name.into(), value);
    }

    pub fn define(&mut self, name: &str, expression: &Expression) -> Result<(), Unfit> {
        self.0.insert(name.into(), expression.value(self)?);
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub text: String,
    /// The config gives it at this file and line.
    pub place: Arc<str>,
    code: Arc<minijinja::Expression<'static, 'static>>,
    variables: HashSet<String>,
}

/// Two expressions are the same wherever in the config they stand.
impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Expression {
    /// C's spellings of logic are taken too.
    pub fn new(text: &str, place: &str) -> Result<Self, String> {
        let length = text.trim().chars().count();
        if length > MAX_LENGTH {
            return Err(format!(
                "the expression has {length} characters, and the limit is {MAX_LENGTH}; give parts of it names under `define`"
            ));
        }
        let text = text.trim().replace("&&", " and ").replace("||", " or ");
        let code = ENGINE
            .compile_expression_owned(text.clone())
            .map_err(|error| format!("`{text}` is not an expression: {}", detail(&error)))?;
        let mut variables = code.undeclared_variables(false);
        variables.retain(|name| ENGINE.globals().all(|(function, _)| function != name));
        Ok(Self { text, place: place.into(), code: Arc::new(code), variables })
    }

    pub fn variables(&self) -> &HashSet<String> {
        &self.variables
    }

    /// Puts the expression and its place before what is wrong with it.
    pub fn describe(&self, what: impl fmt::Display) -> String {
        format!("{}: `{}` {what}", self.place, self.text)
    }

    pub(super) fn mistake(&self, what: impl fmt::Display) -> Unfit {
        Unfit::Mistake(self.describe(what))
    }

    pub(super) fn is_true(&self, variables: &Variables) -> Result<bool, Unfit> {
        Ok(self.value(variables)?.is_true())
    }

    pub(super) fn number(&self, variables: &Variables) -> Result<Number, Unfit> {
        let value = self.value(variables)?;
        let number = if value.is_integer() {
            i128::try_from(value.clone()).ok().map(Number::Whole)
        } else if value.is_number() {
            f64::try_from(value.clone()).ok().filter(|real| real.is_finite()).map(Number::from_f64)
        } else {
            None
        };
        number.ok_or_else(|| self.mistake(format!("is `{value}`, which is no finite number")))
    }

    fn value(&self, variables: &Variables) -> Result<Value, Unfit> {
        let used = variables.0.iter().filter(|(name, _)| self.variables.contains(*name));
        let used: BTreeMap<String, Value> =
            used.map(|(name, value)| (name.clone(), value.clone())).collect();
        let value = self.code.eval(used);
        value.map_err(|error| {
            self.mistake(format!("overflows or has no value ({})", detail(&error)))
        })
    }
}

fn detail(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_expressions_fit_a_small_stack_and_longer_ones_are_refused() {
        let compile = || {
            for link in ["+n", "*1", "||n", ".a", "()", "[0]", "|a", "<n", " if n"] {
                let text = format!("n{}", link.repeat((MAX_LENGTH - 1) / link.len()));
                let error = Expression::new(&text, "").err().unwrap_or_default();
                assert!(!error.contains("the limit is"), "{link}");
            }
            let sum = Expression::new(&["1"; MAX_LENGTH / 2].join("+"), "").unwrap();
            assert_eq!(sum.number(&Variables::default()).ok(), Some(Number::Whole(2000)));
        };
        std::thread::Builder::new().stack_size(1 << 20).spawn(compile).unwrap().join().unwrap();
        let error = Expression::new(&["n"; 20_000].join("+"), "").unwrap_err();
        assert!(error.contains("39999 characters, and the limit is 4000"), "{error}");
    }
}
