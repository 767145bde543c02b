//! The types that a kernel's arguments name: OpenCL C's own, and the structs and aliases of its source.

use itertools::Itertools;

use crate::job::{DataType, Element, Member};
use crate::workload::custom::declarations;

/// Only a type that holds itself nests deeper.
const MOST_NESTED: usize = 16;
const LARGEST_STRUCT: u64 = 1 << 20;

#[derive(Default)]
pub struct Types {
    /// The source has no comments here.
    pub code: String,
    /// The config declares these structs, each by its members. They hide those of the source.
    pub declared: Vec<(String, String)>,
}

impl Types {
    pub fn find(&self, name: &str) -> Result<DataType, String> {
        self.find_within(name, MOST_NESTED)
    }

    fn find_within(&self, text: &str, depth: usize) -> Result<DataType, String> {
        let is_noise = |word: &&str| ["const", "volatile", "struct", "signed"].contains(word);
        let name = text.split_whitespace().filter(|word| !is_noise(word)).join(" ");
        let depth =
            depth.checked_sub(1).ok_or_else(|| format!("the type `{name}` holds itself"))?;
        if let Some((_, members)) = self.declared.iter().find(|(known, _)| *known == name) {
            return self.of_struct(&name, members, false, depth);
        }
        let unknown = match name.to_lowercase().parse::<Element>() {
            Ok(element) => return Ok(element.into()),
            Err(message) => message,
        };
        let structs = declarations::structs(&self.code, &name);
        match (&structs[..], &declarations::aliases(&self.code, &name)[..]) {
            ([only], _) => self.of_struct(&name, only.members, only.is_packed, depth),
            ([], [only]) => self.find_within(only, depth),
            ([], []) => Err(format!("{unknown}, or a struct of the source or of `structs`")),
            _ => Err(format!(
                "the source defines `{name}` in several ways; write the type that it stands for, or declare it under `structs`"
            )),
        }
    }

    fn of_struct(
        &self,
        name: &str,
        text: &str,
        is_packed: bool,
        depth: usize,
    ) -> Result<DataType, String> {
        let unreadable = |why: String| {
            format!("in the struct `{name}`, {why}; declare its members under `structs`")
        };
        let mut members = Vec::new();
        for declaration in text.split(';').map(str::trim).filter(|text| !text.is_empty()) {
            members.extend(self.members(declaration, depth).map_err(unreadable)?);
        }
        let size =
            members.iter().map(|member| member.length.saturating_mul(member.data_type.bytes()));
        if !(1..=LARGEST_STRUCT).contains(&size.fold(0, u64::saturating_add)) {
            return Err(format!("the struct `{name}` is empty, or larger than the limit of 1 MiB"));
        }
        Ok(DataType::of_struct(name, &members, is_packed))
    }

    /// Reads a declaration such as `float x, y[2][3]`.
    fn members(&self, declaration: &str, depth: usize) -> Result<Vec<Member>, String> {
        let unreadable =
            || format!("`{}` is no plain member", declaration.split_whitespace().join(" "));
        let first = declaration.split([',', '[']).next().unwrap_or_default().trim_end();
        let type_end = first.rfind(char::is_whitespace).ok_or_else(unreadable)?;
        if declaration.contains(['*', '(', '{', '#', ':']) {
            return Err(unreadable());
        }
        let data_type = self.find_within(&declaration[..type_end], depth)?;
        let member = |declarator: &str| {
            let mut parts =
                declarator.split('[').map(|part| part.trim().trim_end_matches(']').trim());
            let name = parts.next()?.into();
            let length =
                parts.try_fold(1u64, |length, side| length.checked_mul(self.number(side)?))?;
            Some(Member { name, data_type: data_type.clone(), length }).filter(|_| length > 0)
        };
        declaration[type_end..].split(',').map(|text| member(text).ok_or_else(unreadable)).collect()
    }

    fn number(&self, text: &str) -> Option<u64> {
        let defined =
            || declarations::aliases(&self.code, text).into_iter().exactly_one().ok()?.parse().ok();
        text.parse().ok().or_else(defined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structs_have_the_sizes_that_opencl_c_gives_them() {
        let code = "#define TAPS 3\ntypedef float real;\n\
            typedef struct { char a; real b, c[TAPS]; } Small;\n\
            struct Tagged { uchar flag; float3 place; Small inner[2]; double d; };\n\
            typedef struct __attribute__((packed)) { char a; int b; } Tight;\n\
            void f(struct Tagged t) { }\ntypedef struct Loop { struct Loop next; } Loop;";
        let types = Types { code: code.into(), declared: Vec::new() };
        let size = |name| types.find(name).map(|found| found.bytes());
        assert_eq!(["Small", "struct Tagged", "Tight", "half3"].map(size), [20, 80, 5, 8].map(Ok));
        assert!(size("Loop").unwrap_err().contains("holds itself"));
    }
}
