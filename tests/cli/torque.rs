//! Reruns under Torque, Maui and PBS Pro.

use serde_json::{Value, json};

use crate::site::{Site, causes, field_of, project};

fn case(name: &str) -> Site {
    Site::of(
        &[&format!("tests/data/torque/{name}")],
        if name.starts_with("rerun-qrerun") { "Europe/Berlin" } else { "UTC" },
    )
}

fn restarted(site: &Site) -> Value {
    site.json("jobs --restarted")
        .as_array()
        .unwrap()
        .iter()
        .map(|job| (job["job"].as_str().unwrap().to_owned(), job["causes"].clone()))
        .collect::<serde_json::Map<_, _>>()
        .into()
}

#[test]
fn every_injected_rerun_has_its_cause() {
    let cases = [
        ("rerun-launch-failure", json!({"354.head": ["launch.error"]})),
        ("rerun-node-failure-v6", json!({"629.head": ["node.unresponsive"]})),
        ("rerun-node-reboot", json!({"768.head": ["node.reboot"]})),
        ("rerun-preempt-loop", json!({"478.head": ["preempted", "preempted", "preempted", "preempted"]})),
        ("rerun-prologue-v6", json!({"728.head": ["launch.prolog", "launch.prolog"]})),
        ("rerun-qrerun", json!({"49.head": ["requeued.command", "requeued.command"], "50.head": ["requeued.command"]})),
        ("array-slot-limit", json!({"38[2].head": ["requeued.command"]})),
    ];
    for (name, expected) in cases {
        assert_eq!(restarted(&case(name)), expected, "{name}");
    }
}

#[test]
fn exit_zero_after_a_reboot_is_no_success() {
    case("rerun-node-reboot").run("explain 770").says("node02 rebooted").says("exit status of 0 is no success");
}

#[test]
fn tracejob_alone_is_enough_and_every_spelling_of_the_id_works() {
    let site = Site::of(&["tests/data/torque/rerun-qrerun/tracejob-49.txt"], "UTC");
    for id in ["49", "49.head", "49.head.example.org"] {
        assert_eq!(causes(&site.job(id)), ["requeued.command"; 2]);
    }
}

#[test]
fn accounting_shows_its_own_zone() {
    let times =
        |zone| field_of(&Site::of(&["tests/data/torque/rerun-qrerun/server_priv"], zone).job("49")["restarts"], "at");
    let instants = |zone| {
        times(zone)
            .iter()
            .map(|at| chrono::DateTime::parse_from_rfc3339(at.as_str().unwrap()).unwrap().timestamp())
            .collect::<Vec<_>>()
    };
    assert_eq!(instants("Asia/Tokyo"), instants("UTC"));
}

#[test]
fn a_negative_exit_code_depends_on_the_scheduler() {
    let start = "03/01/2026 08:00:00;S;1.h;user=u start=1772352000 exec_host=a/0+b/0\n";
    let ended = |kind, extra| {
        format!(
            "{start}03/01/2026 09:00:00;{kind};1.h;user=u start=1772352000 exec_host=a/0+b/0 end=1772355600 Exit_status=-11{extra}\n03/01/2026 09:00:01;L;license;floating\n"
        )
    };
    assert_eq!(Site::with(&ended("E", "")).job("1")["state"], "TIMEOUT");
    let site = Site::new();
    site.import(&ended("R", " run_count=1")).exits(0).says("1 record of other types passed over");
    assert_eq!(causes(&site.job("1")), ["requeued"]);
}

#[test]
fn a_job_deleted_before_it_ran_did_not_succeed() {
    let site = Site::with(
        "03/01/2026 08:00:00;D;1.h;requestor=u@h\n03/01/2026 08:00:00;E;1.h;user=u start=0 session=0 end=1772352000 Exit_status=0\n",
    );
    assert_eq!(site.job("1")["state"], "CANCELLED");
}

#[test]
fn two_thousand_starts_fit_one_screen() {
    let start = |run: i64| {
        format!(
            "03/01/2026 {:02}:{:02}:{:02};S;1.h;user=u start={} exec_host=a/0\n",
            run * 40 / 3600,
            run * 40 / 60 % 60,
            run * 40 % 60,
            1_772_323_200 + run * 40
        )
    };
    assert!(
        Site::with(&(0..2000).map(start).collect::<String>()).run("explain 1").says("1,999 times").out.lines().count()
            <= 24
    );
}

#[test]
fn pbs_pro_json_and_moab_are_read() {
    let site = Site::with(
        r#"{"timestamp":1772352000,"pbs_version":"2022","Jobs":{"9.p":{"job_state":"F","run_count":3,"Exit_status":-29,"stime":"Sun Mar  1 07:00:00 2026","exec_host":"a/0*8"}}}"#,
    );
    site.import("active jobs------------------------\nJOBID USERNAME STATE PROCS REMAINING STARTTIME\n\n10 u1 Running 20 1:06:28 Sun Mar  1 07:00:00\n\nnode r1\n\nState:      Busy  (in current state for 2:42:35)\nFeatures:   a,b\n").exits(0);
    assert_eq!(
        (site.column("jobs", "state"), site.column("jobs", "restart_count")),
        (vec![json!("TIMEOUT"), json!("RUNNING")], vec![json!(2), json!(0)])
    );
    assert_eq!(site.column("nodes", "class"), ["working"]);
}

#[test]
fn slurm_and_torque_share_a_database_and_a_report() {
    let site = Site::sample();
    site.run(&format!("import --tz UTC '{}'", project("tests/data/torque/rerun-node-failure-v6"))).exits(0);
    assert_eq!(site.column("status", "scheduler"), ["slurm", "pbs"]);
    site.run("report").exits(0);
    assert!(
        ["on larch", "on pbs", "629.head", "9746084"]
            .iter()
            .all(|words| site.read("reports/index.html").contains(words))
    );
}
