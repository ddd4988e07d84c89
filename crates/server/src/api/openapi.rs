//! The API's description. `tests/openapi` checks the daemon's replies against it.

use crate::http::{Reply, Request, Result};

const DESCRIPTION: &str = include_str!("../../openapi.yaml");

pub async fn description(_: Request) -> Result<Reply> {
    Ok(Reply::bytes("application/yaml", DESCRIPTION))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::DESCRIPTION;

    /// Each `VERB /path`, going by the indentation. A parameter at the end of a path is its route's `rest`.
    fn described() -> BTreeSet<String> {
        let mut operations = BTreeSet::new();
        let mut path = "";
        for key in DESCRIPTION.lines().filter_map(|line| Some(line.split_once(':')?.0)) {
            if key.starts_with("  /") {
                path = key.trim_start().split("/{").next().unwrap();
            } else if let Some(verb @ ("get" | "post" | "put" | "delete")) = key.strip_prefix("    ") {
                operations.insert(format!("{} {path}", verb.to_uppercase()));
            }
        }
        operations
    }

    #[test]
    fn it_describes_exactly_the_routes_that_are_served() {
        let table = crate::routes::table();
        let served = table.iter().flat_map(|route| route.verbs.names().map(|verb| format!("{verb} {}", route.path)));
        let (served, described) = (BTreeSet::from_iter(served), described());
        assert_eq!(Vec::from_iter(served.difference(&described)), [""; 0], "missing from openapi.yaml");
        assert_eq!(Vec::from_iter(described.difference(&served)), [""; 0], "missing from the route table");
    }
}
