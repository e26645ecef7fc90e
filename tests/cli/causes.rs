//! Restarts, their causes and their incidents, on real captures with injected faults and on simulated clusters.

use serde_json::{Value, json};

use crate::simulation::formats::Format;
use crate::simulation::{Cluster, Plan, Shape, grade};
use crate::site::{Site, causes, dump, field_of, project};

/// Each job's injected causes, as `id cause cause...`.
fn injected(version: &str) -> Vec<String> {
    std::fs::read_to_string(project(&format!("tests/data/injected/slurm-{version}.txt")))
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

fn found(site: &Site) -> Vec<String> {
    let line = |job: &Value| {
        [&job["job"]]
            .into_iter()
            .chain(job["causes"].as_array().unwrap())
            .map(|word| word.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    site.json("jobs --restarted").as_array().unwrap().iter().map(line).collect()
}

#[test]
fn every_injected_cause_is_named() {
    assert_eq!(found(&Site::sample()), injected("26.05"));
    assert_eq!(found(&Site::of(&["sample-data/slurm/slurmctld.log"], "Europe/Berlin")), injected("26.05"));
    for evidence in [&["sacct-dup.txt", "sacctmgr-events.txt"][..], &["slurmctld.log"]] {
        let paths: Vec<_> = evidence.iter().map(|name| format!("tests/data/slurm-22.05/{name}")).collect();
        assert_eq!(
            found(&Site::of(&paths.iter().map(String::as_str).collect::<Vec<_>>(), "Asia/Hong_Kong")),
            injected("22.05"),
            "{evidence:?}"
        );
    }
}

#[test]
fn accounting_alone_stops_at_the_family() {
    let told = Site::of(&["tests/data/slurm-22.05/sacct-table-dup.txt"], "Asia/Hong_Kong").job("9122");
    assert_eq!(causes(&told), ["preempted", "node", "requeued"]);
    assert_eq!(field_of(&told["restarts"], "nodes"), [json!([]), json!(["bigmem1"]), json!([])]);
}

#[test]
fn without_earlier_rows_no_restart_is_invented() {
    let noticed =
        Site::of(&["tests/data/slurm-22.05/sacct-nodup.txt"], "Asia/Hong_Kong").column("jobs --restarted", "job");
    let truth = injected("22.05");
    assert!(noticed.iter().all(|id| truth.iter().any(|line| line.split(' ').next() == id.as_str())), "{noticed:?}");
    assert!(noticed.len() * 100 >= truth.len() * 90);
}

#[test]
fn a_ticket_gives_the_restarts_that_it_can_place() {
    let site = Site::of(&["sample-data/ticket.txt"], "UTC");
    let told = site.job("880412");
    assert_eq!((&told["restart_count"], &told["restart_count_is_exact"]), (&json!(34), &json!(true)));
    assert_eq!(field_of(&told["restarts"], "confidence"), [json!("likely"), json!(null)]);
    assert_eq!(causes(&told), ["node", "unknown"]);
    assert_eq!(told["first_submitted_not_before"], "2026-02-25T07:02:11+00:00");
    let incident = site.json("incidents 20260314-201533-node-880412");
    assert_eq!(
        (&incident["requeued"], &incident["killed"]),
        (&json!(["880412", "886702", "886705", "888061", "888064"]), &json!(["887998"]))
    );
    site.run("explain 880412")
        .says("restarts 28-33 no record")
        .says("time limit (30 d) was not the cause")
        .says("sacct -D");
}

#[test]
fn the_people_and_jobs_behind_a_restart_are_named() {
    let site = Site::sample();
    let down = site.job("9746132")["restarts"][0].take();
    assert_eq!((&down["by"], &down["reason"]), (&json!("root"), &json!("IB link flapping (port 1)")));
    assert_eq!(site.job("9746086")["restarts"][0]["by"], "9746091");
    assert_eq!(
        Site::of(&["sample-data/slurm/sacct.txt"], "Europe/Berlin").job("9746086")["restarts"][0]["by"],
        "9746091"
    );
    assert_eq!(site.job("9746165+0")["restarts"][0]["nodes"], json!(["cn008"]));
    site.run("explain 9746185").says("Array 9746185").says("2 restarted");
}

#[test]
fn an_incident_points_out_its_patterns() {
    let site = Site::sample();
    let patterns = |job: &str, restart: usize| {
        field_of(
            &site.json(&format!("incidents {}", site.job(job)["restarts"][restart]["incident"].as_str().unwrap()))["patterns"],
            "pattern",
        )
    };
    assert_eq!(patterns("9746084", 1), ["shared_cause", "flapping", "restart_loop"]);
    assert!(patterns("9746147", 0).contains(&json!("may_have_run_twice")));
}

#[test]
fn a_requeued_job_that_preempts_in_turn_is_pointed_out() {
    let site = Site::with(
        "[@09:00] requeue job JobId=1 due to failure of node a\n[@09:00] Requeuing JobId=1\n[@09:02] preempted JobId=2 has been requeued to reclaim resources for JobId=1\n",
    );
    site.run("incidents 20260301-090000-node-a").says("it preempted 2 in turn");
}

#[test]
fn an_incident_id_still_resolves_after_more_evidence() {
    let site = Site::with("JobID|NodeList|Submit|Start|End|State\n1|n[1-4]|@08:00|@08:01|@09:00|NODE_FAIL\n");
    assert_eq!(site.column("incidents", "id"), ["20260301-090000-node-1"]);
    assert_eq!(site.json("nodes"), json!([]));
    site.import("NodeName|TimeStart|TimeEnd|State|Reason|User\nn3|@09:00|@10:00|DOWN*|Not responding|slurm(5)\nn3|@10:00|@10:05|DOWN|Node unexpectedly rebooted|slurm(5)\n").exits(0);
    let incident = site.json("incidents 20260301-090000-node-1");
    assert_eq!(
        (&incident["nodes"], &incident["cause"], &incident["outages"][0]["until"]),
        (&json!(["n3"]), &json!("node.unresponsive"), &json!("2026-03-01T10:05:00+00:00"))
    );
    assert_eq!(site.column("nodes", "faults"), [1]);
}

#[test]
fn sources_that_disagree_are_shown() {
    let site = Site::with(
        "JobID|Submit|Start|End|State\n1|@08:00|@08:01|@09:00|PREEMPTED\n[@09:00] Killing JobId=1 on failed node a\n",
    );
    site.run("explain 1").says("sources disagree");
}

#[test]
fn a_thousand_restarts_fit_one_screen() {
    let row = |run: i64| {
        format!(
            "1|n{}|{}|{}|{}|{}\n",
            run % 7,
            1_772_000_000 + run * 600,
            1_772_000_200 + run * 600,
            1_772_000_600 + run * 600,
            ["NODE_FAIL", "PREEMPTED", "REQUEUED"][run as usize % 3]
        )
    };
    let site = Site::with(&format!(
        "JobID|NodeList|Submit|Start|End|State\n{}1|n1|1772600000|1772600200|Unknown|RUNNING\n",
        (0..1000).map(row).collect::<String>()
    ));
    assert!(site.run("explain 1").says("1,000 times").out.lines().count() <= 40);
}

#[test]
fn a_simulated_cluster_is_read_rightly_with_and_without_earlier_rows() {
    let all: Vec<_> = Cluster::new(Plan { seed: 7, attempts: 120_000, shape: Shape::Usual, bad_nodes: 2 }).collect();
    let [with, without] = [Site::new(), Site::new()];
    with.write("dump", dump(Format::Parsable, all.clone())).run("import dump").exits(0);
    without
        .write("dump", dump(Format::Parsable, all.iter().copied().filter(|own| own.is_last)))
        .run("import dump")
        .exits(0);
    let hidden = grade::hidden_restarts(&all, &without.json("jobs --restarted"));
    assert!(
        hidden.precision.percent() >= 99.5
            && hidden.recall.percent() >= 99.0
            && hidden.node_precision.percent() >= 99.0,
        "{} {} {}",
        hidden.precision,
        hidden.recall,
        hidden.node_precision
    );
    let exact = grade::incidents(&all, &with.json("incidents"));
    assert!(exact.percent() >= 99.0, "{exact}");
    assert_eq!(grade::suspects(&with.json("nodes")), ["cn0000", "cn0001"]);
    assert_eq!(with.run("nodes --exclude-list").out, "cn[0000-0001]\n");
}
