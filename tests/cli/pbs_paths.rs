//! The rarer ways in which Torque and PBS Pro end, rerun or hold a job. The lines follow their own format strings.

use serde_json::{Value, json};

use crate::site::{Site, causes, field_of};

const NODES: &str = "n1\n state = free\n np = 8\n status = physmem=16777216kb\n\nn2\n state = down\n np = 8\n gpus = 1\n status = physmem=16777216kb\n";

fn record(minute: i64, letter: &str, message: &str) -> String {
    format!("03/01/2026 08:{minute:02}:00;{letter};1.h;{message}\n")
}

fn epoch(minute: i64) -> i64 {
    1_772_352_000 + 60 * minute
}

fn started(minute: i64) -> String {
    record(minute, "S", &format!("user=u start={} exec_host=n1/0", epoch(minute)))
}

fn ended(start: i64, minute: i64, status: i32) -> String {
    let times = format!("start={} end={}", epoch(start), epoch(minute));
    record(minute, "E", &format!("user=u {times} exec_host=n1/0 Exit_status={status}"))
}

fn logged(minute: i64, message: &str) -> String {
    format!("03/01/2026 08:{minute:02}:00;0008;PBS_Server.1;Job;1.h;{message}\n")
}

fn job(lines: &[String]) -> Value {
    Site::with(&lines.concat()).job("1")
}

#[test]
fn each_end_record_belongs_to_its_own_run() {
    let states = |lines: &[String]| field_of(&job(lines)["attempts"], "state");
    let rerun = [started(0), ended(0, 5, 1), record(10, "R", ""), started(15), ended(15, 20, 0)];
    assert_eq!(states(&rerun), ["FAILED", "COMPLETED"]);
    assert_eq!(states(&rerun[..3])[1], "QUEUED");
    let rebooted = job(&[started(0), ended(0, 5, -4), started(15)]);
    assert_eq!((causes(&rebooted), &rebooted["state"]), (vec![json!("node.reboot")], &json!("RUNNING")));
}

#[test]
fn a_job_can_be_gone_without_an_end_record() {
    let cases = [
        (record(5, "D", "requestor=root@h"), "CANCELLED"),
        (record(5, "A", ""), "CANCELLED"),
        (logged(5, "purging job 1.h without checking MOM"), "CANCELLED"),
        (logged(5, "Job deleted, execution node n1 down"), "NODE_FAIL"),
        (logged(5, "Exit_status=-11"), "TIMEOUT"),
    ];
    for (line, state) in cases {
        assert_eq!(job(&[started(0), line.clone()])["state"], state, "{line}");
    }
}

#[test]
fn a_deletion_tells_what_it_may_hide() {
    let down = logged(2, "node n1 not detected in 600 seconds, marking node down");
    let notes = |lines: &[String]| job(lines)["notes"].to_string();
    assert!(notes(&[started(0), down, record(9, "D", ""), ended(0, 10, 271)]).contains("n1 had stopped responding"));
    assert!(notes(&[started(0), record(9, "D", ""), ended(0, 10, 0)]).contains("may be no success"));
}

#[test]
fn a_resume_from_a_checkpoint_loses_nothing() {
    let told = job(&[started(0), record(5, "C", "Checkpointed and held"), record(9, "T", ""), ended(9, 20, 0)]);
    assert_eq!((causes(&told), &told["lost_cpu_hours"]), (vec![json!("requeued")], &json!(0.0)));
}

#[test]
fn a_node_that_came_back_is_not_blamed_for_a_later_rerun() {
    let (down, rerun) = (
        logged(2, "node n1 not detected in 600 seconds, marking node down"),
        logged(40, "Job Rerun at request of root@h"),
    );
    let first = |lines: &[String]| job(lines)["restarts"][0].take();
    assert_eq!(
        first(&[started(0), down.clone(), logged(9, "node n1 marked free"), rerun.clone()])["cause"],
        "requeued.command"
    );
    assert_eq!(first(&[started(0), down, rerun])["confidence"], "likely");
}

#[test]
fn a_trace_is_not_misread_as_reruns() {
    let aborted =
        Site::with("Job: 1.h\n\n03/01/2026 08:00:00  A    queue=batch\n03/01/2026 08:05:00  A    \n").job("1");
    assert_eq!((&aborted["state"], &aborted["restart_count"]), (&json!("CANCELLED"), &json!(0)));
    let task =
        |index| format!("03/01/2026 08:0{index}:00  A    jobname=a-{index} start={} exec_host=n1/0\n", epoch(index));
    Site::new().import(&format!("Job: 1[1].h\n\n{}{}", task(1), task(2))).exits(3).says("mixes the tasks of an array");
}

#[test]
fn waiting_is_called_fine_only_where_it_is() {
    let cases = [
        ("Q", "comment = Not Running: Not enough of the right type of nodes are available", "waiting"),
        ("Q", "comment = Not Running: Dedicated time conflict", "unknown"),
        ("W", "stagein = in@h:/data/in", "unknown"),
        ("Q", "Resource_List.nodes = 1:gpus=1:exclusive_thread", "node_unhealthy"),
        ("Q", "Resource_List.pmem = 64gb", "never_satisfiable"),
        ("Q", "Resource_List.feature = fast", "never_satisfiable"),
        ("Q", "Resource_List.procs = 120", "never_satisfiable"),
        ("Q", "Resource_List.procs = 8\n    Resource_List.mem = 24gb", "waiting"),
    ];
    for (state, attribute, cause) in cases {
        let site = Site::with(&format!("Job Id: 1.h\n    job_state = {state}\n    {attribute}\n\n{NODES}"));
        assert_eq!(site.job("1")["stuck"]["cause"], cause, "{attribute}");
    }
    Site::with("Job Id: 1.h\n    job_state = H\n    Hold_Types = u\n    depend = afterok:0.h\n")
        .run("explain 1")
        .says("qrls");
}
