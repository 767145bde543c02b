//! The types of buffers and arguments, as OpenCL C lays them out.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Element, Number, Scalar};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DataType {
    Plain(Element),
    /// This is a struct, or a vector of three with its padding.
    Record(Arc<Record>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    name: String,
    size: u64,
    alignment: u64,
    /// Nested structs are flattened.
    fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The one field of a scalar or vector has no name.
    pub name: String,
    offset: u64,
    pub element: Element,
}

/// A struct's member, which is an array of `length` unless that is 1.
pub struct Member {
    pub name: String,
    pub data_type: DataType,
    pub length: u64,
}

impl From<Element> for DataType {
    /// A vector of three takes the room of four.
    fn from(element: Element) -> Self {
        if element.lanes != 3 {
            return Self::Plain(element);
        }
        let size = Element { lanes: 4, ..element }.bytes();
        let fields = vec![Field { name: String::new(), offset: 0, element }];
        Self::Record(Arc::new(Record { name: element.to_string(), size, alignment: size, fields }))
    }
}

impl DataType {
    /// Each member starts at a multiple of its alignment, unless the struct is packed.
    pub fn of_struct(name: &str, members: &[Member], is_packed: bool) -> Self {
        let mut record = Record { name: name.into(), size: 0, alignment: 1, fields: Vec::new() };
        for member in members {
            let alignment = if is_packed { 1 } else { member.data_type.alignment() };
            let start = record.size.next_multiple_of(alignment);
            record.fields.extend(member.fields(start));
            record.size = start + member.length * member.data_type.bytes();
            record.alignment = record.alignment.max(alignment);
        }
        record.size = record.size.next_multiple_of(record.alignment);
        Self::Record(Arc::new(record))
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Plain(element) => element.bytes(),
            Self::Record(record) => record.size,
        }
    }

    fn alignment(&self) -> u64 {
        match self {
            Self::Plain(element) => element.bytes(),
            Self::Record(record) => record.alignment,
        }
    }

    pub fn fields(&self) -> Cow<'_, [Field]> {
        match self {
            &Self::Plain(element) => vec![Field { name: String::new(), offset: 0, element }].into(),
            Self::Record(record) => record.fields.as_slice().into(),
        }
    }

    /// Returns the scalar or vector that it is, unless it is a struct.
    pub fn element(&self) -> Option<Element> {
        let first = &self.fields()[0];
        first.name.is_empty().then_some(first.element)
    }

    /// Returns each of its scalars' types, in order.
    pub fn scalars(&self) -> Vec<Scalar> {
        let lanes = |field: &Field| vec![field.element.scalar; field.element.lanes as usize];
        self.fields().iter().flat_map(lanes).collect()
    }

    /// Returns one value of the type, given a number for each of its scalars.
    pub fn encode(&self, numbers: &[Number]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes() as usize];
        let mut numbers = numbers.iter();
        for field in self.fields().iter() {
            let own = numbers.by_ref().take(field.element.lanes as usize);
            let column: Vec<u8> =
                own.flat_map(|&number| field.element.scalar.encode(number)).collect();
            self.scatter(field, &column, &mut bytes);
        }
        bytes
    }

    /// Returns one field's values from an array of this type, side by side.
    pub fn gather<'a>(&self, field: &Field, array: &'a [u8]) -> Cow<'a, [u8]> {
        if let Self::Plain(_) = self {
            return array.into();
        }
        let mut column = Vec::new();
        for value in array.chunks(self.bytes() as usize) {
            column.extend_from_slice(&value[field.place()]);
        }
        column.into()
    }

    /// Puts one field's values into an array of this type.
    pub fn scatter(&self, field: &Field, column: &[u8], array: &mut [u8]) {
        let values = array.chunks_mut(self.bytes() as usize);
        for (value, part) in values.zip(column.chunks(field.element.bytes() as usize)) {
            value[field.place()].copy_from_slice(part);
        }
    }
}

impl Field {
    fn place(&self) -> std::ops::Range<usize> {
        self.offset as usize..(self.offset + self.element.bytes()) as usize
    }
}

impl Member {
    fn fields(&self, start: u64) -> Vec<Field> {
        if let DataType::Plain(element) = self.data_type {
            let element = Element { lanes: element.lanes * self.length, ..element };
            return vec![Field { name: self.name.clone(), offset: start, element }];
        }
        let mut fields = Vec::new();
        for index in 0..self.length {
            let subscript = if self.length > 1 { format!("[{index}]") } else { String::new() };
            for inner in self.data_type.fields().iter() {
                let dot = if inner.name.is_empty() { "" } else { "." };
                fields.push(Field {
                    name: format!("{}{subscript}{dot}{}", self.name, inner.name),
                    offset: start + index * self.data_type.bytes() + inner.offset,
                    element: inner.element,
                });
            }
        }
        fields
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain(element) => element.fmt(f),
            Self::Record(record) => record.name.fmt(f),
        }
    }
}
