//! Finds kernels, structs and aliases in OpenCL C, without a compiler. The code must have no comments.
//!
//! No preprocessor runs, so whatever is found here is later held against what the driver says.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

pub struct KernelDeclaration<'a> {
    pub name: &'a str,
    /// This is all that stands between `__kernel` and the name.
    pub attributes: &'a str,
    pub parameters: Vec<ParameterDeclaration<'a>>,
    pub body: &'a str,
}

pub struct ParameterDeclaration<'a> {
    pub name: &'a str,
    /// These are its qualifiers and its type.
    pub words: Vec<&'a str>,
    pub is_pointer: bool,
}

pub struct StructDeclaration<'a> {
    pub members: &'a str,
    pub is_packed: bool,
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn kernels(code: &str) -> Vec<KernelDeclaration<'_>> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:__)?kernel\b([^;{}]*?\bvoid\s+(?:__attribute__\s*\(\(.*?\)\)\s*)*)(\w+)\s*\(",
        )
    });
    let declaration = |found: regex_lite::Captures<'_>| {
        let [whole, attributes, name] =
            [0, 1, 2].map(|group| found.get(group).map(|part| part.range()));
        let (parameters, rest) = enclosed(&code[whole?.end..], '(', ')')?;
        let opening = rest.find(['{', ';']).filter(|&at| rest[at..].starts_with('{'))?;
        Some(KernelDeclaration {
            name: &code[name?],
            attributes: &code[attributes?],
            parameters: parameters.split(',').filter_map(parameter).collect(),
            body: enclosed(&rest[opening + 1..], '{', '}')?.0,
        })
    };
    HEAD.captures_iter(code).filter_map(declaration).collect()
}

fn parameter(text: &str) -> Option<ParameterDeclaration<'_>> {
    let before_brackets = text.split('[').next()?;
    let mut words =
        super::source::words(before_brackets).filter(|word| !word.is_empty()).collect_vec();
    let name = words.pop().filter(|_| !words.is_empty())?;
    Some(ParameterDeclaration { name, words, is_pointer: text.contains(['*', '[']) })
}

/// Splits the text at the bracket that closes one which stood just before it.
pub fn enclosed(text: &str, opening: char, closing: char) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.find(|character| {
        depth += i32::from(character == opening) - i32::from(character == closing);
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

/// `name` is a struct's tag, or the name that a typedef gives it.
pub fn structs<'a>(code: &'a str, name: &str) -> Vec<StructDeclaration<'a>> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bstruct\b[^;{}=,]*\{"));
    let declaration = |head: regex_lite::Match| {
        let (members, rest) = enclosed(&code[head.end()..], '{', '}')?;
        let around = format!("{} {}", head.as_str(), rest.split(';').next()?);
        // A function that takes a struct has a parenthesis before its brace too.
        let is_function = head.as_str().contains(')') && !head.as_str().contains("__attribute__");
        let is_wanted = !is_function && super::source::words(&around).contains(&name);
        is_wanted.then(|| StructDeclaration { members, is_packed: around.contains("packed") })
    };
    HEAD.find_iter(code).filter_map(declaration).collect()
}

/// Returns all that a `typedef` or `#define` makes the name stand for.
pub fn aliases<'a>(code: &'a str, name: &str) -> Vec<&'a str> {
    let name = regex_lite::escape(name);
    let alias = pattern(&format!(
        r"(?m)\btypedef\s+([\w ]+?)\s+{name}\s*;|#\s*define\s+{name}[ \t]+(\w[\w ]*?)[ \t]*$"
    ));
    let meanings =
        alias.captures_iter(code).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    meanings.unique().collect()
}

impl KernelDeclaration<'_> {
    /// Returns the endings, such as `f` or `ui`, of the functions that read or write the image.
    pub fn image_functions(&self, image: &str) -> Vec<&str> {
        let call = pattern(&format!(
            r"\b(?:read|write)_image(\w+)\s*\(\s*{}\b",
            regex_lite::escape(image)
        ));
        call.captures_iter(self.body).filter_map(|found| Some(found.get(1)?.as_str())).collect()
    }
}
