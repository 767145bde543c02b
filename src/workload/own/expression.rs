//! Arithmetic on a cell's size, work group and params, by minijinja, whose integers never wrap.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use minijinja::{Environment, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 4] =
    [("sqrt", f64::sqrt), ("log2", f64::log2), ("floor", f64::floor), ("ceil", f64::ceil)];
/// Beyond this a double skips whole numbers.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = Environment::empty();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, function) in FUNCTIONS {
        engine.add_function(name, move |x: f64| Number::from_f64(function(x)).value());
    }
    engine.add_function("min", |a: Value, b: Value| a.min(b));
    engine.add_function("max", |a: Value, b: Value| a.max(b));
    engine
});

pub type Variables = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn from_f64(real: f64) -> Self {
        if real.fract() == 0.0 && real.abs() <= LARGEST_EXACT {
            Self::Whole(real as i128)
        } else {
            Self::Real(real)
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub fn value(self) -> Value {
        match self {
            Self::Whole(whole) => i64::try_from(whole).map_or(whole.into(), Value::from),
            Self::Real(real) => real.into(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expression {
    pub text: String,
    /// Its file and line.
    pub place: String,
    #[serde(skip)]
    compiled: Arc<OnceLock<Compiled>>,
}

#[derive(Debug)]
struct Compiled {
    code: minijinja::Expression<'static, 'static>,
    variables: HashSet<String>,
}

/// Wherever it stands.
impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Expression {
    /// C's spellings of logic are taken too.
    pub fn new(text: &str, place: String) -> Result<Self, String> {
        let text = text.trim().replace("&&", " and ").replace("||", " or ");
        ENGINE
            .compile_expression(&text)
            .map_err(|error| format!("`{text}` is not an expression: {}", detail(&error)))?;
        Ok(Self { text, place, compiled: Arc::default() })
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let code =
                ENGINE.compile_expression_owned(self.text.clone()).expect("`new` compiled it");
            let mut variables = code.undeclared_variables(false);
            variables.retain(|name| ENGINE.globals().all(|(function, _)| function != name));
            Compiled { code, variables }
        })
    }

    pub fn variables(&self) -> &HashSet<String> {
        &self.compiled().variables
    }

    pub fn fault(&self, what: impl fmt::Display) -> String {
        format!("{}: `{}` {what}", self.place, self.text)
    }

    pub fn value(&self, variables: &Variables) -> Result<Value, String> {
        let value = self.compiled().code.eval(variables.clone());
        value.map_err(|error| self.fault(format!("overflows or has no value ({})", detail(&error))))
    }

    pub fn number(&self, variables: &Variables) -> Result<Number, String> {
        let value = self.value(variables)?;
        let number = match value.is_integer() {
            true => i128::try_from(value.clone()).ok().map(Number::Whole),
            false => f64::try_from(value.clone())
                .ok()
                .filter(|real| value.is_number() && real.is_finite())
                .map(Number::from_f64),
        };
        number.ok_or_else(|| self.fault(format!("is `{value}`, which is no finite number")))
    }
}

fn detail(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), String::from)
}
