//! How large a problem is, in whichever terms it was given.

use std::fmt;

use internment::Intern;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// A param's name, and its value.
pub type Term = (String, u64);

/// A cell's place along its series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Size {
    /// Sizes are ordered by this. For several params it is their product.
    pub amount: u64,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Bytes,
    /// Only another tool's table counts these.
    Elements,
    /// There are no terms where the problem has only one size.
    Params(Intern<Vec<Term>>),
}

impl Size {
    pub const fn of_bytes(amount: u64) -> Self {
        Self { amount, kind: Kind::Bytes }
    }

    pub const fn of_elements(amount: u64) -> Self {
        Self { amount, kind: Kind::Elements }
    }

    pub fn of_params(terms: Vec<Term>) -> Self {
        let amount = terms.iter().map(|&(_, value)| value).fold(1, u64::saturating_mul);
        Self { amount, kind: Kind::Params(Intern::new(terms)) }
    }

    pub fn as_f64(self) -> f64 {
        self.amount as f64
    }

    pub fn bytes(self) -> Option<Bytes> {
        (self.kind == Kind::Bytes).then_some(Bytes(self.amount))
    }

    pub fn terms(self) -> &'static [Term] {
        match self.kind {
            Kind::Params(terms) => terms.as_ref(),
            Kind::Bytes | Kind::Elements => &[],
        }
    }

    pub fn is_in_params(self) -> bool {
        matches!(self.kind, Kind::Params(_))
    }

    /// Whether the problem has no other size, and nothing to call this one by.
    pub fn is_nameless(self) -> bool {
        self.is_in_params() && self.terms().is_empty()
    }

    /// Whether several params make it, so that there is no scale to place it on.
    pub fn is_shape(self) -> bool {
        self.terms().len() > 1
    }

    /// Returns another size in the same terms. No size lies between two shapes.
    pub fn with_amount(self, amount: u64) -> Option<Self> {
        match self.terms() {
            _ if !self.is_in_params() => Some(Self { amount, ..self }),
            [(name, _)] => Some(Self::of_params(vec![(name.clone(), amount)])),
            _ => None,
        }
    }

    /// A cost is the time for each of these.
    pub fn unit_of_cost(self) -> &'static str {
        match self.kind {
            Kind::Bytes => "byte",
            Kind::Elements => "element",
            Kind::Params(_) => "unit of work",
        }
    }

    /// Returns what an axis of such sizes is called, unless their own spelling says it.
    pub fn axis_label(self) -> Option<String> {
        match self.kind {
            Kind::Bytes => None,
            Kind::Elements => Some("elements".into()),
            Kind::Params(terms) => Some(terms.iter().map(|(name, _)| name).join("×")),
        }
    }

    /// Returns the size in few letters, for an axis that has that label.
    pub fn abbreviated(self) -> String {
        match self.kind {
            Kind::Bytes => self.to_string(),
            Kind::Elements => Bytes(self.amount).to_string().trim_end_matches(['B', ' ']).into(),
            Kind::Params(terms) => terms.iter().map(|(_, value)| value).join("×"),
        }
    }
}

impl From<Bytes> for Size {
    fn from(bytes: Bytes) -> Self {
        Self::of_bytes(bytes.0)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Bytes => Bytes(self.amount).fmt(f),
            Kind::Elements if self.amount == 1 => f.write_str("1 element"),
            Kind::Elements => write!(f, "{} elements", self.amount),
            Kind::Params(_) if self.is_nameless() => f.write_str("its one size"),
            Kind::Params(_) => {
                write!(f, "{}={}", self.axis_label().unwrap_or_default(), self.abbreviated())
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Bytes(u64),
    Params(Vec<Term>),
}

impl From<Stored> for Size {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Bytes(amount) => Self::of_bytes(amount),
            Stored::Params(terms) => Self::of_params(terms),
        }
    }
}

impl From<Size> for Stored {
    fn from(size: Size) -> Self {
        if size.is_in_params() {
            Self::Params(size.terms().into())
        } else {
            Self::Bytes(size.amount)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_with_one_product_stay_apart_and_survive_storing() {
        let shape = |m, n| Size::of_params(vec![("M".into(), m), ("N".into(), n)]);
        assert!(shape(2, 8) < shape(8, 2) && shape(8, 2) < shape(1, 17));
        assert_eq!(shape(2, 8).to_string(), "M×N=2×8");
        for size in [shape(2, 8), Size::of_bytes(4096), Size::of_params(Vec::new())] {
            let text = serde_json::to_string(&size).unwrap();
            assert_eq!(serde_json::from_str::<Size>(&text).unwrap(), size);
        }
    }
}
