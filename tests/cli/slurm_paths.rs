//! The rarer ways in which Slurm ends, requeues or holds a job. The lines follow its own format strings.

use serde_json::json;

use crate::site::{Site, causes};

const ROWS: &str = "JobID|Submit|Eligible|Start|End|State|ExitCode|NodeList\n";
const SECOND_RUN: &str = "5|@12:00|@12:02:01|@12:03|@13:00|COMPLETED|0:0|n9\n";
const EVENTS: &str = "NodeName|TimeStart|TimeEnd|State|StateRaw|User|Reason\n";

/// Job 5 starts on two nodes at ten.
fn log(lines: &[&str]) -> String {
    let start = [
        "[@10:00] _slurm_rpc_submit_batch_job: JobId=5 InitPrio=1 usec=1",
        "[@10:00:01] sched: Allocate JobId=5 NodeList=n[1-2] #CPUs=4 Partition=p",
    ];
    [&start, lines].concat().join("\n") + "\n"
}

fn waiting(reason: &str) -> String {
    format!(
        "JobId=5 JobName=a UserId=u(1) QOS=own JobState=PENDING Reason={reason} Partition=p NumNodes=1 ReqTRES=cpu=32\n"
    )
}

#[test]
fn a_slurmd_error_is_a_failed_launch_only_at_the_launch() {
    let after_a_failure = |error: &str| {
        let error = format!("[@12:01:30] error: slurmd error running JobId=5 on node(s)=n1: {error}");
        let lost = ["[@12:00] requeue job JobId=5 due to failure of node n2", &error, "[@12:01:35] Requeuing JobId=5"];
        Site::with(&log(&lost)).job("5")["restarts"][0].take()
    };
    for restart in ["Kill task failed", "Unspecified error"].map(after_a_failure) {
        assert_eq!((&restart["cause"], &restart["nodes"]), (&json!("node"), &json!(["n2"])));
    }
    let at_launch = |word| {
        let error = format!("[@10:00:02] slurmd error running JobId=5 {word} node(s)=n1: Job credential revoked");
        causes(&Site::with(&log(&[&error, "[@10:00:03] Requeuing JobId=5"])).job("5"))
    };
    assert_eq!([at_launch("on"), at_launch("from")], [["launch.error"], ["requeued.command"]]);
}

#[test]
fn the_log_alone_gives_each_ending() {
    let kill = "[@11:00] _slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=5 uid 7";
    let refusal =
        "[@11:00] _slurm_rpc_kill_job: job_str_signal() uid=7 JobId=5 sig=9 returned: Access/permission denied";
    let cases: [(&[&str], _); 6] = [
        (&["[@11:00] _job_complete: JobId=5 OOM failure"], "OUT_OF_MEMORY"),
        (&["[@11:00] Reservation ended for JobId=5"], "TIMEOUT"),
        (&["[@11:00] _kill_dependent: Job dependency can't be satisfied, cancelling JobId=5"], "CANCELLED"),
        (&[kill], "CANCELLED"),
        (&[kill, refusal], "RUNNING"),
        (&["[@11:00] Requeuing JobId=5", "[@11:06] _job_complete: JobId=5 WTERMSIG 11"], "FAILED"),
    ];
    for (lines, state) in cases {
        assert_eq!(Site::with(&log(lines)).job("5")["state"], state, "{lines:?}");
    }
}

#[test]
fn a_job_that_is_completing_has_the_restarts_of_its_counter() {
    let snapshot = "JobId=5 JobName=a UserId=u(1) JobState=COMPLETING Restarts=1 SubmitTime=@10:00 EligibleTime=@10:00 StartTime=@10:00:01 NodeList=n1\n";
    assert_eq!(Site::with(snapshot).job("5")["restart_count"], 1);
    let told = Site::with(&format!("{snapshot}{ROWS}5|@10:00|@10:00|@10:00:01|@12:00|NODE_FAIL|0:0|n1\n")).job("5");
    assert_eq!((causes(&told), &told["killed"]), (vec![json!("node")], &json!(null)));
}

#[test]
fn a_node_event_is_read_by_its_newest_reason_and_its_base_state() {
    let cases = [
        ("DRAIN*|2562|slurm(1)|Prolog error : Not responding", "node.unresponsive"),
        ("BOOT*|2049|slurm(1)|Reboot ASAP : Not responding", "node.unresponsive"),
        ("DOWN|1|root(0)|reboot for a new kernel", "node.admin_down"),
        ("DRAIN|513|root(0)|swap a DIMM", "node.admin_down"),
        ("DRAIN|514|root(0)|swap a DIMM", "node"),
    ];
    for (event, cause) in cases {
        let text = format!(
            "{ROWS}5|@10:00|@10:00|@11:55|@12:00|NODE_FAIL|0:0|n1\n{SECOND_RUN}{EVENTS}n1|@12:00|Unknown|{event}\n"
        );
        assert_eq!(causes(&Site::with(&text).job("5")), [cause], "{event}");
    }
}

#[test]
fn a_suspended_run_ends_when_its_node_fails() {
    let event = "n2|@12:00|Unknown|DOWN*|2049|slurm(1)|Not responding";
    let text = format!("{ROWS}5|@10:00|@10:00|@10:01|@11:00|NODE_FAIL|0:0|n[1-2]\n{SECOND_RUN}{EVENTS}{event}\n");
    let restart = Site::with(&text).job("5")["restarts"][0].take();
    assert_eq!((&restart["at"], &restart["nodes"]), (&json!("2026-03-01T12:00:00+00:00"), &json!(["n2"])));
}

#[test]
fn only_the_sites_own_rule_is_a_requeue_on_exit() {
    let exit = "[@11:59:50] _job_complete: JobId=5 WEXITSTATUS 140";
    let rows = format!("{ROWS}5|@10:00|@10:00|@10:00:01|@11:59:50|REQUEUED|12:0|n[1-2]\n{SECOND_RUN}");
    let cause = |text: String| causes(&Site::with(&text).job("5"));
    assert_eq!(cause(format!("RequeueExit = 140\n{rows}")), ["requeued.exit_code"], "sacct takes 128 off");
    assert_eq!(cause(log(&[exit, "[@12:00] Requeuing JobId=5"]) + &rows), ["requeued.exit_code"], "a slow epilog");
    let in_grace_time = [exit, "[@11:59:50] _job_complete: requeue JobId=5 per user/system request"];
    assert_eq!(cause(log(&in_grace_time)), ["requeued"]);
}

#[test]
fn a_site_that_takes_rebooted_nodes_back_is_not_told_that_the_run_went_on() {
    let lines = log(&[
        "[@12:00] requeue job JobId=5 due to failure of node n1",
        "[@12:00] error: Nodes n1 not responding, setting DOWN",
        "[@12:10] node n1 returned to service",
    ]);
    let warns = |value| {
        Site::with(&format!("ReturnToService = {value}\n{lines}")).job("5")["advice"].to_string().contains("beside")
    };
    assert_eq!([warns(1), warns(2)], [true, false]);
}

#[test]
fn the_partitions_qos_goes_first_unless_the_jobs_overrides_it() {
    let site = |flags| {
        let limits = format!("Name|Flags|MaxTRESPU\nown|{flags}|cpu=16\nwide||cpu=64\n");
        Site::with(&(waiting("QOSMaxCpuPerUserLimit") + "\nPartitionName=p QoS=wide State=UP\n\n" + &limits))
    };
    site("").run("explain 5").says("(cpu=64). Waiting will help");
    site("OverPartQOS").run("explain 5").says("(cpu=16). Waiting will not help");
}

#[test]
fn waiting_is_called_useless_only_where_it_is() {
    let cases = [
        ("QOSUsageThreshold", json!(true)),
        ("AssocGrpCPUMinutesLimit", json!(null)),
        ("Constraints", json!(null)),
        ("BadConstraints", json!(false)),
        ("Job's_QOS_not_permitted_to_use_this_partition_(p_allows_high_not_own)", json!(false)),
    ];
    for (reason, helps) in cases {
        assert_eq!(Site::with(&waiting(reason)).job("5")["stuck"]["waiting_helps"], helps, "{reason}");
    }
}

#[test]
fn a_timeout_long_before_the_limit_is_not_blamed_on_it() {
    Site::with("JobID|Start|End|State|Timelimit\n5|@10:00|@11:00|TIMEOUT|2-00:00:00\n")
        .run("explain 5")
        .says("reservation");
}

#[test]
fn the_start_that_a_completing_job_shows_is_no_further_run() {
    let snapshot =
        "JobId=5 JobName=a UserId=u(1) JobState=COMPLETING Restarts=1 SubmitTime=@10:00 StartTime=@12:00 NodeList=n1\n";
    let told =
        Site::with(&format!("{snapshot}{ROWS}5|@10:00|@10:00|@10:01|@12:00|REQUEUED|0:0|n1\n{SECOND_RUN}")).job("5");
    assert_eq!((&told["restart_count"], told["attempts"].as_array().unwrap().len()), (&json!(1), 2));
}
