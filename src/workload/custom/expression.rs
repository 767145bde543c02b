//! Arithmetic on a cell's size, work group and params, by minijinja, whose integers never wrap.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use minijinja::value::ValueKind;
use minijinja::{Environment, UndefinedBehavior, Value};
use regex_lite::Regex;

use crate::job::{Number, Scalar};
use crate::model::cell::ParamValue;
use crate::workload::Unfit;

/// minijinja recurses once for each term, and a thread's stack may be as small as 1 MiB.
const MAX_LENGTH: usize = 4000;

/// No length or launch is longer, so that none overflows when counted in bytes.
const LARGEST_COUNT: i128 = 1 << 48;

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
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variables(BTreeMap<String, Value>);

impl Variables {
    pub fn set_count(&mut self, name: &str, count: u64) {
        self.0.insert(name.into(), count.into());
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.clone().try_into().ok()
    }

    pub fn set_array(&mut self, name: &str, length: u64, shape: &[u64]) {
        let facts = [("length", Value::from(length)), ("shape", Value::from(shape.to_vec()))];
        self.0.insert(name.into(), Value::from(BTreeMap::from(facts)));
    }

    /// Returns those with these names, if all of them are there.
    pub fn only(&self, names: &HashSet<String>) -> Option<Self> {
        let entry = |name: &String| Some((name.clone(), self.0.get(name)?.clone()));
        names.iter().map(entry).collect::<Option<_>>().map(Self)
    }

    pub fn suffice_for(&self, expression: &Expression) -> bool {
        expression.variables.iter().all(|name| self.0.contains_key(name))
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

    /// Splits `a and b` into parts that must each be true. Any other expression is its only part.
    pub(super) fn conjuncts(&self) -> Vec<Self> {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\b(and|or|if)\b|[()\[\]]|"[^"]*"|'[^']*'"#).expect("the pattern is valid")
        });
        let mut parts = Vec::new();
        let mut start = 0;
        let mut depth = 0;
        for mark in MARK.find_iter(&self.text) {
            match mark.as_str() {
                "(" | "[" => depth += 1,
                ")" | "]" => depth -= 1,
                "or" | "if" if depth == 0 => return vec![self.clone()],
                "and" if depth == 0 => {
                    parts.push(&self.text[start..mark.start()]);
                    start = mark.end();
                }
                _ => {}
            }
        }
        parts.push(&self.text[start..]);
        parts.into_iter().filter_map(|part| Self::new(part, &self.place).ok()).collect()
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
        self.as_number(&self.value(variables)?)
    }

    /// Lists within a list are flattened, and a lone number is a list of one.
    fn numbers(&self, variables: &Variables) -> Result<Vec<Number>, Unfit> {
        let mut numbers = Vec::new();
        let mut waiting = vec![self.value(variables)?];
        while let Some(value) = waiting.pop() {
            match value.try_iter() {
                Ok(items) if value.kind() == ValueKind::Seq => {
                    waiting.extend(items.collect_vec().into_iter().rev());
                }
                _ => numbers.push(self.as_number(&value)?),
            }
        }
        Ok(numbers)
    }

    pub(super) fn scalar(&self, variables: &Variables, scalar: Scalar) -> Result<Number, Unfit> {
        self.as_scalar(self.number(variables)?, scalar)
    }

    /// Returns a number for each of the types. A lone number serves for all.
    pub(super) fn scalars(
        &self,
        variables: &Variables,
        types: &[Scalar],
    ) -> Result<Vec<Number>, Unfit> {
        let numbers = self.numbers(variables)?;
        if numbers.len() != 1 && numbers.len() != types.len() {
            return Err(self.mistake(format!(
                "has {} numbers, and its type has {}",
                numbers.len(),
                types.len()
            )));
        }
        let pairs = numbers.into_iter().cycle().zip(types);
        pairs.map(|(number, &scalar)| self.as_scalar(number, scalar)).collect()
    }

    /// `least` is 0 or 1.
    pub(super) fn count(&self, variables: &Variables, least: i128) -> Result<u64, Unfit> {
        self.as_count(self.number(variables)?, least)
    }

    pub(super) fn counts(&self, variables: &Variables, least: i128) -> Result<Vec<u64>, Unfit> {
        self.numbers(variables)?.into_iter().map(|number| self.as_count(number, least)).collect()
    }

    fn as_scalar(&self, number: Number, scalar: Scalar) -> Result<Number, Unfit> {
        if scalar.holds(number) {
            Ok(number)
        } else if matches!(number, Number::Whole(_)) || scalar.is_float() {
            Err(self.mistake(format!("is {number}, which overflows the type {scalar}")))
        } else {
            Err(self.mistake(format!(
                "is {number}, which is not whole, as it must be for the type {scalar}"
            )))
        }
    }

    fn as_count(&self, number: Number, least: i128) -> Result<u64, Unfit> {
        match number {
            Number::Whole(count) if count < least => {
                let flaw = if least == 0 { "is below zero" } else { "is not above zero" };
                Err(Unfit::Impossible(format!("`{}` {flaw}", self.text)))
            }
            Number::Whole(count @ ..=LARGEST_COUNT) => Ok(count as u64),
            Number::Whole(count) => {
                Err(self.mistake(format!("is {count}, which overflows a count")))
            }
            real => Err(self.mistake(format!(
                "is {real}, which is no whole number; `//` divides and rounds down"
            ))),
        }
    }

    fn as_number(&self, value: &Value) -> Result<Number, Unfit> {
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
        let known = |name: &String| Some((name.clone(), variables.0.get(name)?.clone()));
        let used: BTreeMap<String, Value> = self.variables.iter().filter_map(known).collect();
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
    fn only_an_outermost_and_splits_a_condition() {
        let parts = |text| {
            Expression::new(text, "").unwrap().conjuncts().iter().map(|part| &part.text).join("; ")
        };
        assert_eq!(
            parts("not band && (b or c and d) and e == ' and '"),
            "not band; (b or c and d); e == ' and '"
        );
        for whole in ["a and b or c", "a and b if c else d"] {
            assert_eq!(parts(whole), whole);
        }
    }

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
