//! Reads parsed TOML while keeping each value's place in the file. Serde would lose that place
//! wherever a key takes several shapes, as every axis does.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use itertools::Itertools;
use strum::VariantArray;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::{self, Field};

/// What is wrong, and at which bytes of the file.
pub struct Fault {
    span: Range<usize>,
    message: String,
}

impl Fault {
    pub fn describe(&self, file: &str, text: &str) -> String {
        let number = line_at(text, self.span.start);
        let line = text.lines().nth(number - 1).unwrap_or_default().trim();
        format!("{file}:{number}: {}\n  {number} | {line:.200}", self.message)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].matches('\n').count() + 1
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self {
            span: error.span().unwrap_or_default(),
            message: format!("not valid TOML: {}", error.message()),
        }
    }
}

/// A value, and the key that it stands under.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

/// A key that the user chose.
pub struct Key<'a> {
    pub text: &'a str,
    span: Range<usize>,
}

impl Key<'_> {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { span: self.span.clone(), message: message.into() }
    }
}

impl<'a> Node<'a> {
    pub fn fault(self, message: impl Display) -> Fault {
        Fault { span: self.value.span(), message: format!("{}: {message}", self.key) }
    }

    pub fn line(self, text: &str) -> usize {
        line_at(text, self.value.span().start)
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// Returns a single value as text, so that `64` and `"64"` mean the same.
    pub fn text(self) -> Result<String, Fault> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.trim().into()),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map(|number| number.to_string())
                .map_err(|_| self.fault("the number is too large")),
            DeValue::Float(number) => Ok(number.as_str().into()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            DeValue::Table(_) => Err(self
                .fault("expected a value, found a table; only `sizes` and `params` take a range")),
            other => {
                Err(self.fault(format!("expected a single value, found this {}", other.type_str())))
            }
        }
    }

    pub fn name(self) -> Result<String, Fault> {
        let text = self.text()?;
        check_name(&text).map_err(|message| self.fault(message))?;
        Ok(text)
    }

    pub fn parse<T: FromStr<Err = String>>(self) -> Result<T, Fault> {
        self.text()?.parse().map_err(|message| self.fault(message))
    }

    pub fn integer(self, range: RangeInclusive<u64>) -> Result<u64, Fault> {
        let text = self.text()?;
        let (least, most) = range.clone().into_inner();
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            self.fault(format!("`{text}` is not a whole number from {least} to {most}"))
        })
    }

    pub fn boolean(self) -> Result<bool, Fault> {
        self.one_of(&[false, true], bool::to_string)
    }

    pub fn variant<T: VariantArray + Display + Clone>(self) -> Result<T, Fault> {
        self.one_of(T::VARIANTS, T::to_string)
    }

    pub fn one_of<T: Clone>(self, options: &[T], name: impl Fn(&T) -> String) -> Result<T, Fault> {
        pick(&self.text()?, options, name).map_err(|message| self.fault(message))
    }

    /// Returns the items of a list. A single value is a list of one.
    pub fn items(self) -> Result<Vec<Self>, Fault> {
        match self.value.get_ref() {
            DeValue::Array(items) if items.is_empty() => Err(self.fault("the list is empty")),
            DeValue::Array(items) => Ok(items.iter().map(|value| Self { value, ..self }).collect()),
            _ => Ok(vec![self]),
        }
    }

    /// Reads a table whose keys the user chooses, in the file's order.
    pub fn entries(self) -> Result<Vec<(Key<'a>, Self)>, Fault> {
        match self.value.get_ref() {
            DeValue::Table(table) => entries(table),
            other => Err(self.fault(format!("expected a table, found this {}", other.type_str()))),
        }
    }

    /// Reads a table that may have no keys but `known`.
    pub fn table(self, known: &[Field]) -> Result<TomlTable<'a>, Fault> {
        TomlTable::new(self.entries()?, self.value.span(), known)
    }
}

fn entries<'a>(table: &'a DeTable<'a>) -> Result<Vec<(Key<'a>, Node<'a>)>, Fault> {
    let entry = |(key, value): (&'a Spanned<toml::de::DeString<'a>>, _)| {
        let text: &str = key.get_ref();
        (Key { text, span: key.span() }, Node { key: text, value })
    };
    let entries = table.iter().map(entry).sorted_by_key(|(key, _)| key.span.start).collect_vec();
    match entries.iter().duplicates_by(|(key, _)| key.text.to_lowercase()).next() {
        Some((key, _)) => {
            Err(key.fault(format!("`{}` is given twice; names ignore letter case", key.text)))
        }
        None => Ok(entries),
    }
}

pub struct TomlTable<'a> {
    entries: Vec<(&'static str, Node<'a>)>,
    span: Range<usize>,
}

impl<'a> TomlTable<'a> {
    pub fn root(document: &'a Spanned<DeTable<'a>>, known: &[Field]) -> Result<Self, Fault> {
        Self::new(entries(document.get_ref())?, document.span(), known)
    }

    fn new(
        entries: Vec<(Key, Node<'a>)>,
        span: Range<usize>,
        known: &[Field],
    ) -> Result<Self, Fault> {
        let names = known.iter().map(|field| field.name).collect_vec();
        let recognise =
            |(key, node): (Key, Node<'a>)| match pick(key.text, &names, |name| name.to_string()) {
                Ok(name) => Ok((name, node)),
                Err(message) => Err(key.fault(match keys::advice(key.text, known) {
                    Some(advice) => format!("key `{}` is unknown here; {advice}", key.text),
                    None => format!("key {message}"),
                })),
            };
        Ok(Self { entries: entries.into_iter().map(recognise).try_collect()?, span })
    }

    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        self.entries.iter().find(|(name, _)| *name == key).map(|&(_, node)| node)
    }

    pub fn require(&self, key: &str) -> Result<Node<'a>, Fault> {
        self.get(key).ok_or_else(|| self.fault(format!("`{key}` is missing from this table")))
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { span: self.span.clone(), message: message.into() }
    }
}

/// Names end up in tables, charts and file names.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    let is_fit = (1..=100).contains(&name.chars().count()) && !name.contains(char::is_control);
    if is_fit { Ok(()) } else { Err("a name has 1 to 100 characters, on one line") }
}

/// Returns the option that `text` names, in any letter case.
pub fn pick<T: Clone>(text: &str, options: &[T], name: impl Fn(&T) -> String) -> Result<T, String> {
    let names = options.iter().map(name).collect_vec();
    match names.iter().position(|name| name.to_lowercase() == text.to_lowercase()) {
        Some(index) => Ok(options[index].clone()),
        None => Err(format!("`{text}` is unknown{}", nearest(text, &names))),
    }
}

/// Returns the end of a message about an unknown name: the likeliest meaning, and all valid names.
pub fn nearest(text: &str, names: &[impl AsRef<str>]) -> String {
    let text: String = text.to_lowercase().chars().take(100).collect();
    let names = names.iter().map(AsRef::as_ref);
    let scored =
        names.clone().map(|name| (strsim::jaro_winkler(&text, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    let guess = best.map_or(".".into(), |(_, name)| format!("; did you mean `{name}`?"));
    format!("{guess} Valid here: {}", names.format(", "))
}
