//! The reliability figures as rows, for the terminal and the report alike.

use super::words::{self, amount};
use crate::analysis::reliability::{Reliability, SizeRow};

pub const SIZE_HEADER: [&str; 5] =
    ["Job size (nodes)", ">Run hours", ">Failures", ">Mean hours to failure", ">Checkpoint every"];

fn hours(hours: f64) -> String {
    words::duration((hours * 3600.0).round() as i64)
}

pub fn summary(own: &Reliability) -> Vec<(&'static str, String)> {
    let rate = own
        .failures_per_1000_node_days
        .zip(own.failure_rate_interval)
        .map(|(rate, (low, high))| format!("{} (95% interval {} to {})", amount(rate), amount(low), amount(high)));
    let repair = own.median_hours_to_repair.zip(own.mean_hours_to_repair).map(|(median, mean)| {
        format!("median {}, mean {}, over {}", hours(median), hours(mean), words::count(own.repairs, "repair"))
    });
    let rows = [
        (
            "Runs ended by a node",
            Some(format!(
                "{} of {}, in {} node-days",
                words::grouped(own.failures.into()),
                words::grouped(own.attempts),
                amount(own.node_days)
            )),
        ),
        ("Failures per 1,000 node-days", rate),
        ("Time to repair", repair),
        (
            "Run time that was not lost",
            own.share_not_lost.map(|share| format!("at least {:.2}%", (share * 10_000.0).floor() / 100.0)),
        ),
    ];
    rows.into_iter().map(|(name, value)| (name, value.unwrap_or("not known".into()))).collect()
}

pub fn sizes(own: &Reliability) -> Vec<Vec<String>> {
    let row = |row: &SizeRow| {
        vec![
            if row.least_nodes == row.most_nodes {
                row.most_nodes.to_string()
            } else {
                format!("{}-{}", row.least_nodes, row.most_nodes)
            },
            amount(row.run_hours),
            words::grouped(row.failures.into()),
            row.mean_hours_to_failure.map_or("-".into(), amount),
            row.checkpoint_hours.map_or("too little data".into(), hours),
        ]
    };
    own.by_size.iter().map(row).collect()
}
