//! Builds, finds and narrows the selectors in a query.

use std::convert::Infallible;

use promql_parser::{
    label::{MatchOp, Matcher},
    parser::{self, Expr, MatrixSelector, VectorSelector, token::T_EQL_REGEX},
    util::visitor::{ExprVisitor, ExprVisitorMut, walk_expr, walk_expr_mut},
};

use super::Error;

/// The schema confines the labels' names. All else is quoted, and PromQL reads JSON's escapes.
pub fn selector<'a>(
    metric: &'a str,
    namespace: &'a str,
    labels: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let matchers = [("__name__", metric), ("namespace", namespace)].into_iter().chain(labels);
    let matchers: Vec<String> =
        matchers.map(|(name, value)| format!("{name}={}", serde_json::json!(value))).collect();
    format!("{{{}}}", matchers.join(","))
}

/// Adds `labels` to every selector in `expression`.
pub(super) fn confine(expression: &str, labels: &[(String, String)]) -> Result<String, Error> {
    if labels.is_empty() {
        return Ok(expression.to_owned());
    }
    let matchers = labels.iter().map(|(name, value)| Matcher::new(MatchOp::Equal, name, value));
    with_matchers(expression, matchers.collect())
}

/// Keeps every selector in `expression` to the series whose `label` is one of `namespaces`. Their
/// names need no escaping, and `*` in them stands for any run of characters.
pub fn within(expression: &str, label: &str, namespaces: &[String]) -> Result<String, Error> {
    let any = namespaces.join("|").replace('*', ".*");
    let matcher = Matcher::new_matcher(T_EQL_REGEX, label.into(), any);
    with_matchers(expression, vec![matcher.map_err(Error::BadQuery)?])
}

fn with_matchers(expression: &str, matchers: Vec<Matcher>) -> Result<String, Error> {
    let mut tree = parser::parse(expression).map_err(Error::BadQuery)?;
    let Ok(_) = walk_expr_mut(&mut Confine(matchers), &mut tree);
    Ok(tree.to_string())
}

struct Confine(Vec<Matcher>);

impl ExprVisitorMut for Confine {
    type Error = Infallible;

    fn pre_visit(&mut self, node: &mut Expr) -> Result<bool, Infallible> {
        if let Expr::VectorSelector(vs) | Expr::MatrixSelector(MatrixSelector { vs, .. }) = node {
            vs.matchers.matchers.extend_from_slice(&self.0);
        }
        Ok(true)
    }
}

/// A query for the time of the newest sample of the first selector in `expression`, if it has one.
/// It has one series for each value of the labels in `by`.
pub fn newest_sample_query(expression: &str, by: &str) -> Option<String> {
    struct FirstSelector;

    impl ExprVisitor for FirstSelector {
        type Error = VectorSelector;

        fn pre_visit(&mut self, node: &Expr) -> Result<bool, VectorSelector> {
            match node {
                Expr::VectorSelector(vs) | Expr::MatrixSelector(MatrixSelector { vs, .. }) => {
                    Err(vs.clone())
                }
                _ => Ok(true),
            }
        }
    }

    let selector = walk_expr(&mut FirstSelector, &parser::parse(expression).ok()?).err()?;
    Some(format!(
        "max by ({by}) (timestamp({}))",
        VectorSelector { offset: None, at: None, ..selector }
    ))
}
