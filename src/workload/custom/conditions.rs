//! Turns a kernel's `where` into conditions on its params, which narrow a space before it has cells.

use std::collections::HashSet;

use itertools::Itertools;

use super::expression::Variables;
use super::{CustomKernel, Expression};
use crate::model::cell::{Cell, ParamValue};
use crate::search::Condition;
use crate::workload::Unfit;

impl CustomKernel {
    /// `cells` lack the `params`, and a setting passes if it could at one of them. What cannot be
    /// told yet passes too, and [`Self::at`] has the last word.
    pub fn conditions_on<'a>(
        &'a self,
        params: &'a [(String, Vec<ParamValue>)],
        cells: impl Iterator<Item = Cell>,
    ) -> Vec<Condition<'a>> {
        let given = cells.filter_map(|cell| self.given_variables(&cell).ok()).collect_vec();
        let parts = self.conditions.iter().flat_map(Expression::conjuncts);
        parts.filter_map(|part| self.condition(part, params, &given)).collect()
    }

    fn condition<'a>(
        &'a self,
        expression: Expression,
        params: &'a [(String, Vec<ParamValue>)],
        given: &[Variables],
    ) -> Option<Condition<'a>> {
        let mut names: HashSet<String> = expression.variables().clone();
        let mut definitions = Vec::new();
        for definition @ (name, value) in self.definitions.iter().rev() {
            if names.remove(name) {
                names.extend(value.variables().iter().cloned());
                definitions.insert(0, definition);
            }
        }
        let dimensions = params.iter().positions(|(name, _)| names.remove(name)).collect_vec();
        let contexts: Vec<_> = given.iter().map(|all| all.only(&names)).collect::<Option<_>>()?;
        let contexts = contexts.into_iter().unique().collect_vec();
        if dimensions.is_empty() || contexts.is_empty() {
            return None;
        }
        let read = dimensions.iter().map(|&dimension| &params[dimension]).collect_vec();
        let is_true = move |context: &Variables, digits: &[usize]| -> Result<bool, Unfit> {
            let mut variables = context.clone();
            for ((name, values), &digit) in read.iter().zip(digits) {
                variables.set_param(name, &values[digit]);
            }
            for (name, value) in &definitions {
                variables.define(name, value)?;
            }
            expression.is_true(&variables)
        };
        let holds = move |digits: &[usize]| {
            contexts.iter().any(|context| is_true(context, digits).unwrap_or(true))
        };
        Some(Condition { dimensions, holds: Box::new(holds) })
    }
}
