//! Spreads the clusters evenly over the replicas, with as few moves as that takes.

use std::collections::{BTreeMap, BTreeSet};

/// Each replica that is running, with the clusters that it could mirror.
pub type Replicas = BTreeMap<String, BTreeSet<String>>;

/// `leaders` has each cluster's replica. Gives the clusters that should move, each with its next one.
pub fn heirs<'a>(
    replicas: &'a Replicas,
    leaders: &'a BTreeMap<String, String>,
) -> BTreeMap<&'a str, &'a str> {
    let mut plan: BTreeMap<&str, &str> =
        leaders.iter().map(|(cluster, leader)| (cluster.as_str(), leader.as_str())).collect();
    // The leases of a replica that has gone are about to be free for anyone.
    plan.retain(|_, leader| replicas.contains_key(*leader));
    while let Some((cluster, heir)) = best_move(replicas, &plan) {
        plan.insert(cluster, heir);
    }
    plan.retain(|cluster, leader| leaders[*cluster] != *leader);
    plan
}

/// The move across the largest difference. One across a difference of one would only reverse it.
fn best_move<'a>(
    replicas: &'a Replicas,
    plan: &BTreeMap<&'a str, &'a str>,
) -> Option<(&'a str, &'a str)> {
    let load = |replica: &str| plan.values().filter(|leader| **leader == replica).count();
    let loads: BTreeMap<&str, usize> =
        replicas.keys().map(|replica| (replica.as_str(), load(replica))).collect();
    let (mut best, mut largest_difference) = (None, 1);
    for (cluster, leader) in plan {
        for (heir, _) in replicas.iter().filter(|(_, clusters)| clusters.contains(*cluster)) {
            let difference = loads[leader].saturating_sub(loads[heir.as_str()]);
            if difference > largest_difference {
                (best, largest_difference) = (Some((*cluster, heir.as_str())), difference);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replicas are capitals and clusters digits, so `A12 B3` gives A the clusters 1 and 2.
    fn parse(text: &str) -> Replicas {
        let replica =
            |word: &str| (word[..1].to_owned(), word[1..].chars().map(String::from).collect());
        text.split_whitespace().map(replica).collect()
    }

    fn by_cluster(text: &str) -> BTreeMap<String, String> {
        let mut leaders = BTreeMap::new();
        for (replica, clusters) in parse(text) {
            leaders.extend(clusters.into_iter().map(|cluster| (cluster, replica.clone())));
        }
        leaders
    }

    #[test]
    fn a_cluster_moves_only_to_a_replica_that_reaches_it_and_has_two_fewer() {
        let table = [
            // What each could mirror, what each does, and what each is to get.
            ("A1 B1", "A1", ""),
            ("A123 B123", "A12 B3", ""),
            ("A1234 B1234", "A1234", "B12"),
            ("A123456 B123456 C123456", "A123 B456", "C14"),
            ("A123456 B123456 C123456", "A123456", "B13 C24"),
            ("A1234 B4", "A1234", "B4"),
            ("A1234 B", "A1234", ""),
            ("A1234 B1234", "C1234", ""),
        ];
        for (replicas, leaders, expected) in table {
            let (could, do_now, expected) =
                (parse(replicas), by_cluster(leaders), by_cluster(expected));
            let expected = expected.iter().map(|(cluster, heir)| (cluster.as_str(), heir.as_str()));
            assert_eq!(heirs(&could, &do_now), expected.collect(), "{replicas}; {leaders}");
        }
    }
}
