//! Checks that the features of a list make sense together.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{Feature, LIST_FILE, error_at};

/// Fails unless every feature has an id of its own, test cases, and dependencies that can be met.
pub fn check(features: &[Feature]) -> Result<()> {
    ensure!(!features.is_empty(), "{LIST_FILE} has no feature; each starts with a heading such as `## F001: Title`");
    let find = |id: &str| features.iter().find(|feature| feature.id == id);
    for feature in features {
        let Feature { id, lines, .. } = feature;
        if let Some(first) = find(id)
            && first.lines.heading != lines.heading
        {
            return Err(error_at(
                lines.heading,
                format!("the id {id} is already used on line {}", first.lines.heading + 1),
            ));
        }
        if let Some(unknown) = feature.dependencies.iter().find(|dependency| find(dependency).is_none()) {
            return Err(error_at(lines.dependencies, format!("{id} depends on {unknown}, which is not in the list")));
        }
        if feature.tests.is_empty() {
            return Err(error_at(
                lines.heading,
                format!("{id} has no test cases, so nothing could show that it works"),
            ));
        }
    }
    if let Some(cycle) = find_cycle(features) {
        let ids: Vec<&str> = cycle.iter().map(|feature| feature.id.as_str()).collect();
        let problem = format!("the dependencies form a cycle: {} → {}", ids.join(" → "), ids[0]);
        return Err(error_at(cycle[0].lines.dependencies, problem));
    }
    Ok(())
}

/// Finds features of which each depends on the next, and the last on the first.
fn find_cycle(features: &[Feature]) -> Option<Vec<&Feature>> {
    let stuck = features_that_can_never_start(features);
    // Each of these depends on another of them, so following the dependencies must lead back to one already seen.
    let mut path: Vec<&Feature> = Vec::new();
    let mut current = *stuck.values().next()?;
    loop {
        if let Some(start) = path.iter().position(|seen| seen.id == current.id) {
            return Some(path.split_off(start));
        }
        path.push(current);
        current = current.dependencies.iter().find_map(|id| stuck.get(id.as_str()).copied())?;
    }
}

/// Removes the features whose dependencies have all been removed, again and again, and returns the rest by id.
fn features_that_can_never_start(features: &[Feature]) -> BTreeMap<&str, &Feature> {
    let mut remaining: BTreeMap<&str, &Feature> =
        features.iter().map(|feature| (feature.id.as_str(), feature)).collect();
    loop {
        let count_before = remaining.len();
        for feature in features {
            if !feature.dependencies.iter().any(|id| remaining.contains_key(id.as_str())) {
                remaining.remove(feature.id.as_str());
            }
        }
        if remaining.len() == count_before {
            return remaining;
        }
    }
}
