//! The known ways to misread Slurm's output, one test for each.

use serde_json::{Value, json};

use crate::site::{Site, causes, dated, field_of};

const TWO_RUNS: &str =
    "JobID|Submit|Start|End|State\n71|@08:00|@08:01|@09:00|NODE_FAIL\n71|@09:00|@09:03|@11:00|COMPLETED\n";

fn job(text: &str, id: &str) -> Value {
    Site::with(text).job(id)
}

fn summary(job: &Value) -> (u64, &str) {
    (job["restart_count"].as_u64().unwrap(), job["state"].as_str().unwrap())
}

fn log(lines: &[&str]) -> String {
    lines
        .iter()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(time, message)| format!("[@{time}.000] {message}\n"))
        .collect()
}

#[test]
fn one_id_with_several_runs_is_one_job() {
    let told = job(TWO_RUNS, "71");
    assert_eq!(summary(&told), (1, "COMPLETED"));
    assert_eq!(told["attempts"][0]["submit"], "2026-03-01T08:00:00+00:00");
}

#[test]
fn hidden_runs_leave_the_count_inexact() {
    let told = job(
        "JobID|Submit|Eligible|Start|End|State|Reason\n71|@09:00|@09:02:01|@09:03|@11:00|COMPLETED|BeginTime\n",
        "71",
    );
    assert_eq!((&told["restart_count"], &told["restart_count_is_exact"]), (&json!(0), &json!(false)));
}

#[test]
fn a_last_requeued_row_is_a_restart_and_a_last_node_fail_is_not() {
    let site = Site::with(
        "JobID|Submit|Start|End|State\n72|@08:00|@08:01|@09:00|REQUEUED\n73|@08:00|@08:01|@09:30|NODE_FAIL\n",
    );
    assert_eq!(site.column("jobs", "restart_count"), [1, 0]);
    assert_eq!(site.job("73")["restart_count_is_exact"], false);
}

#[test]
fn a_finished_row_replaces_a_running_one_in_either_order() {
    let dumps = [
        "JobID|Submit|Start|End|State\n7|@08:00|@08:01|Unknown|RUNNING\n",
        "JobID|Submit|Start|End|State\n7|@08:00|@08:01|@09:00|FAILED\n",
    ];
    for [first, second] in [dumps, [dumps[1], dumps[0]]] {
        let site = Site::with(first);
        site.import(second).says("0 new, 1 changed");
        site.import(second).says("1 already known");
        assert_eq!(summary(&site.job("7")), (0, "FAILED"));
    }
}

#[test]
fn a_reused_id_is_another_job_and_so_is_one_on_another_cluster() {
    let site = Site::with(
        "Cluster|JobID|User|Submit|State\na|73|u1|2019-04-02T00:00:00|NODE_FAIL\na|73|u2|2025-06-09T00:00:00|RUNNING\nb|73|u2|2025-06-10T00:00:00|RUNNING\n",
    );
    assert_eq!(site.column("jobs", "restart_count"), [0, 0, 0]);
    site.run("explain 73").exits(1).says("say which with --cluster");
    assert_eq!(site.json("--cluster a explain 73")["earlier_jobs_with_this_id"][0]["user"], "u1");
    site.import(TWO_RUNS).exits(1).says("names no cluster");
}

#[test]
fn overlapping_rows_and_resizes_are_not_restarts() {
    let site = Site::with(
        "JobID|Submit|Start|End|State\n1|@08:00|@08:01|@09:00|COMPLETED\n1|@08:00|@08:02|@09:10|COMPLETED\n2|@08:00|@08:01|@08:30|RESIZING\n2|@08:30|@08:30|@09:00|COMPLETED\n",
    );
    assert_eq!(site.column("jobs", "restart_count"), [0, 0]);
    assert_eq!(field_of(&site.job("2")["attempts"], "start"), ["2026-03-01T08:01:00+00:00"]);
}

#[test]
fn the_requeue_flag_is_no_count() {
    let site = Site::with(
        "JobId=1 JobName=a\n JobState=RUNNING\n Requeue=1 Restarts=0 SubmitTime=@08:00\n\nJobId=2 JobName=b\n JobState=RUNNING\n Requeue=1 Restarts=9 SubmitTime=@08:00\n",
    );
    assert_eq!(site.column("jobs", "restart_count"), [0, 9]);
    site.run("explain 2").says("restarts 1-8 no record");
}

#[test]
fn steps_are_not_jobs() {
    let site = Site::with("JobID|State\n74.batch|CANCELLED\n74|TIMEOUT\n74.extern|COMPLETED\n75.0|FAILED\n");
    assert_eq!(site.column("jobs", "state"), ["TIMEOUT"]);
}

#[test]
fn every_spelling_of_a_task_names_one_job() {
    let site = Site::with("JobIDRaw|User|Submit|Start|End|State\n78|u1|@08:00|@08:01|@09:00|NODE_FAIL\n");
    site.import(&log(&["09:00:00 Requeuing JobId=75_3(78)"])).exits(0);
    site.import(
        "JobId=78 ArrayJobId=75 ArrayTaskId=3 JobName=a UserId=u1(5) JobState=PENDING Restarts=1 SubmitTime=@09:00\n",
    )
    .exits(0);
    site.import("JobID|Submit|State\n75_[4-90%2]|@08:00|PENDING\n76+1|@08:10|PENDING\n").exits(0);
    assert_eq!(site.column("jobs", "job"), ["75_3", "75_[4-90%2]", "76+1"]);
    assert_eq!(site.column("jobs --restarted", "job"), ["75_3"]);
    assert_eq!(causes(&site.job("78")), ["node"]);
    assert_eq!(site.job("75_9")["job"], "75_[4-90%2]");
}

#[test]
fn a_delimiter_in_a_value_is_realigned() {
    assert_eq!(job("JobID|JobName|State|Constraints|End\n80|fit|plot|FAILED|a|b|@09:00\n", "80")["name"], "fit|plot");
}

#[test]
fn a_line_break_in_a_value_stays_in_its_record() {
    let site = Site::with("JobID|SubmitLine|State\n81|sbatch --wrap prep\n\nsolve|COMPLETED\n82|x|FAILED\n");
    assert_eq!(site.column("jobs", "state"), ["COMPLETED", "FAILED"]);
}

#[test]
fn any_delimiter_will_do() {
    for delimiter in [";", "|#", "\t", "\x1f", "☃", ","] {
        for end in ["", delimiter] {
            assert_eq!(
                job(
                    &format!("JobID{delimiter}Account{delimiter}State{end}\n82{delimiter}{delimiter}RUNNING{end}\n"),
                    "82"
                )["state"],
                "RUNNING"
            );
        }
    }
}

#[test]
fn rows_without_a_header_need_a_column_list() {
    let site = Site::new();
    site.import("83|83|gpu|@08:00|@08:05|FAILED\n").exits(3).says("in.txt:1").says("--columns");
    site.run("import --columns JobID,JobIDRaw,Partition,Start,End,State in.txt").exits(0);
    assert_eq!(site.job("83")["attempts"][0]["end"], "2026-03-01T08:05:00+00:00");
}

#[test]
fn odd_headers() {
    let site = Site::with(
        " state |END|jobid|End\nFAILED|@09:00|1|@09:00\n state |END|jobid|End\nTIMEOUT|@09:00|2|@09:00\nJobID|Start\n3|@08:00\n",
    );
    assert_eq!(site.column("jobs", "state"), [json!("FAILED"), json!("TIMEOUT"), json!(null)]);
    site.import("State|Start|End\nFAILED|@08:00|@09:00\n").exits(3).says("no JobID column");
}

#[test]
fn the_file_name_decides_nothing() {
    let site = Site::new();
    site.write("a.json", dated(TWO_RUNS))
        .write("b.csv", "job_id,submit_time,state\n5,2024-05-06 07:08:09,COMPLETED\n")
        .run("import a.json b.csv")
        .exits(0);
    assert_eq!(site.column("jobs", "job"), ["5", "71"]);
}

#[test]
fn fixed_width_is_cut_at_the_rule_and_filled_by_a_fuller_source() {
    let table = "JobID       User      NodeList              Submit      State \n------ --------- ------------- ------------------- ---------- \n\
                 84               rk1,rk[01-0+  @08:00 OUT_OF_ME+ \n84.ba+                         @08:00  CANCELLED \n85            u1 None assigned @08:00 CANCELLED+ \n";
    let site = Site::with(table);
    assert_eq!(site.column("jobs", "state"), ["OUT_OF_MEMORY", "CANCELLED"]);
    assert_eq!(site.job("84")["attempts"][0]["nodes_are_partial"], true);
    site.import("JobID|NodeList|Submit|State\n84|rk1,rk[01-02]|@08:00|OUT_OF_MEMORY\n").exits(0);
    assert_eq!(site.job("84")["attempts"][0]["nodes"], json!(["rk1", "rk01", "rk02"]));
}

#[test]
fn what_squeue_cuts_silently_gives_way() {
    let site = Site::with(
        "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n85_[100-2 batch longname u1 PD 0:00 1 (Priority)\n86 batch longname u1 R 0:05 1 rk1\n",
    );
    site.import("JobID|JobName|Submit|State\n85_[100-200]|longname_a|@08:00|PENDING\n86|longname_b|@08:00|RUNNING\n")
        .exits(0);
    assert_eq!(site.column("jobs", "job"), ["85_[100-200]", "86"]);
    assert_eq!(site.job("86")["name"], "longname_b");
}

#[test]
fn noise_and_odd_bytes_cost_only_the_damaged_row() {
    let site = Site::new();
    let text = dated(
        "Welcome!\n$ sacct -P\nJobID|JobName|Start|State\n1|a?b|@08:00|FAILED\n2|c|yesterday|FAILED\n3|d|@08:00|FAILED\n4|e|2026-03",
    );
    let bytes: Vec<_> = text.bytes().map(|byte| if byte == b'?' { 0xFF } else { byte }).collect();
    site.write("in.txt", bytes)
        .run("import in.txt")
        .exits(3)
        .says("in.txt:5: Start cannot be \"yesterday\"")
        .says("in.txt:7")
        .says("2 skipped");
    assert_eq!(site.column("jobs", "name"), ["a\u{fffd}b", "d"]);
}

#[test]
fn a_state_loses_its_tail_and_an_unknown_one_is_kept() {
    let site = Site::with("JobID|State|End\n1|CANCELLED by 5120|@09:00\n2|LEVITATING|Unknown\n");
    assert_eq!(site.column("jobs", "state"), ["CANCELLED", "LEVITATING"]);
    site.run("explain 1").says("by uid 5120");
}

#[test]
fn words_for_numbers_are_absent_not_zero() {
    let told =
        job("JobID|Start|NodeList|Timelimit|End|State\n86|None|None assigned|Partition_Limit|@09:00|NODE_FAIL\n", "86");
    assert_eq!(
        (&told["attempts"][0]["start"], &told["killed"]["nodes"], &told["lost_cpu_hours"]),
        (&json!(null), &json!([]), &json!(null))
    );
}

#[test]
fn a_raw_time_limit_is_in_minutes() {
    Site::with(&TWO_RUNS.replace("State", "State|TimelimitRaw").replace("L\n", "L|2880\n").replace("D\n", "D|2880\n"))
        .run("explain 71")
        .says("time limit (2 d)");
}

#[test]
fn text_and_epochs_meet_in_the_stated_zone() {
    let site = Site::with("JobID|Submit|State\n1|1772348400|RUNNING\n");
    site.write("b.txt", dated("JobID|Submit|State\n1|@08:00|RUNNING\n"))
        .run("import --tz Europe/Berlin b.txt")
        .exits(0)
        .says("1 already known");
}

#[test]
fn forecasts_have_not_happened() {
    let site = Site::with("JobId=1 JobName=a JobState=RUNNING StartTime=@08:00 EndTime=@20:00 NodeList=n1\nJobId=2 JobName=a JobState=PENDING StartTime=@20:00 EndTime=@22:00\n".replace("JobName=a", "JobName=a UserId=u(1)").as_str());
    assert_eq!(
        (&site.job("1")["attempts"][0]["end"], &site.job("2")["attempts"][0]["start"]),
        (&json!(null), &json!(null))
    );
}

#[test]
fn a_stale_reason_is_not_a_hold() {
    assert_eq!(job("JobID|State|Reason\n87|COMPLETED|Dependency\n", "87")["stuck"], json!(null));
}

#[test]
fn the_state_decides_and_not_the_exit_code() {
    let site = Site::with("JobID|State|ExitCode\n1|FAILED|0:9\n2|TIMEOUT|0:0\n");
    site.run("explain 1").says("FAILED on signal 9");
    site.run("explain 2").says("ended TIMEOUT");
}

#[test]
fn host_lists_keep_their_padding() {
    assert_eq!(
        job("JobID,NodeList,State\n1,rk2-[08-10],big[1,4],RUNNING\n", "1")["attempts"][0]["nodes"],
        json!(["rk2-08", "rk2-09", "rk2-10", "big1", "big4"])
    );
}

#[test]
fn unquoted_values_are_whole() {
    let site = Site::with(
        "NodeName=rk1 CPUTot=4 State=IDLE+DRAIN Reason=fan slot=2 stuck [ops@2025-03-04T05:06:07] Comment=x\nJobId=5 Name=a b UserId=u(1) JobState=RUNNING\n",
    );
    assert_eq!(
        site.json("nodes rk1")["outages"][0],
        json!({"node": "rk1", "from": "2025-03-04T05:06:07+00:00", "until": null, "cause": null, "reason": "fan slot=2 stuck", "by": "ops"})
    );
    assert_eq!(site.job("5")["name"], "a b");
}

#[test]
fn compound_node_states() {
    let site = Site::with(
        "PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\nshort* up 1:00 1 idle* a\nshort* up 1:00 1 idle~ b\nshort* up 1:00 1 mix- c\nlong up infinite 1 mix- c\n",
    );
    assert_eq!(site.column("nodes", "class"), ["unavailable", "idle", "working"]);
}

fn waiting(reason: &str) -> Value {
    job(&format!("JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n1 batch a u1 PD 0:00 1 ({reason})\n"), "1")
        ["stuck"]
        .take()
}

#[test]
fn reasons_with_punctuation() {
    assert_eq!(waiting("ReqNodeNotAvail, UnavailableNodes:rk[1-2]")["nodes"], json!(["rk1", "rk2"]));
    assert_eq!(waiting("ReqNodeNotAvail, UnavailableNodes:")["cause"], "unknown");
    assert_eq!(waiting("ReqNodeNotAvail, Reserved for maintenance")["cause"], "waiting");
}

#[test]
fn held_is_not_queued() {
    for reason in ["launch failed requeued held", "DependencyNeverSatisfied"] {
        assert_eq!(waiting(reason)["waiting_helps"], false);
    }
}

#[test]
fn absence_from_a_later_snapshot_proves_nothing() {
    let header = "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n";
    let site = Site::new();
    site.write("q-20260301T080000.txt", format!("{header}1 b a u1 R 0:05 1 n1\n"))
        .write("q-20260301T090000.txt", header)
        .run("import q-20260301T080000.txt q-20260301T090000.txt")
        .exits(0);
    assert_eq!(site.job("1")["state"], "RUNNING");
}

#[test]
fn json_shapes_move() {
    let old = r#"{"meta":{},"jobs":[{"job_id":1,"state":{"current":"FAILED"},"time":{"submission":1772348400,"start":0},"array":{"job_id":0,"task_id":null}}]}"#;
    let new = r#"{"jobs":[{"job_id":1,"state":{"current":["FAILED","LAUNCH_FAILED"]},"time":{"submission":1772348400,"start":{"set":false,"infinite":false,"number":5}}}],"meta":{}}"#;
    assert_eq!(job(old, "1"), job(new, "1"));
    assert_eq!(job(new, "1")["attempts"][0]["start"], json!(null));
}

#[test]
fn json_look_alikes() {
    let site = Site::with(
        r#"{"jobs":[{"job_id":78,"state":{"current":"RUNNING"},"array":{"job_id":75,"task_id":3}},{"job_id":90,"job_state":["PENDING"],"state_reason":"JobHeldUser"}]}"#,
    );
    site.import(r#"{"nodes":[{"name":"a","cpus":2,"state":"idle","state_flags":["DRAIN"]}]} {"sinfo":[{"node":{"state":["MIXED"]},"nodes":{"nodes":["b"]}}]}"#).exits(0);
    assert_eq!(site.column("jobs", "job"), ["75_3", "90"]);
    assert_eq!(site.column("nodes", "state"), ["IDLE+DRAIN", "MIXED"]);
}

#[test]
fn the_log_is_counted_in_cycles() {
    let lines = [
        "08:00:00 sched: Allocate JobId=91 NodeList=rk3 #CPUs=1 Partition=a",
        "09:00:00 requeue job JobId=91 due to failure of node rk3",
        "09:00:01 Requeuing JobId=91",
        "09:05:00 sched: Allocate JobId=91 NodeList=rk4 #CPUs=1 Partition=a",
        "09:06:00 _slurm_rpc_requeue: Requeue of JobId=91 returned an error: Access denied",
        "10:00:00 _job_complete: requeue JobId=91 due to node failure",
        "10:05:00 sched: Allocate JobId=91 NodeList=rk5 #CPUs=1 Partition=a",
    ];
    assert_eq!(summary(&job(&log(&lines), "91")), (2, "RUNNING"));
}

#[test]
fn done_is_not_done() {
    let lines = [
        "09:00:00 _job_complete: JobId=92 WEXITSTATUS 0",
        "09:00:00 _job_complete: requeue JobId=92 per user/system request",
        "09:00:00 _job_complete: JobId=92 done",
        "09:00:01 Requeuing JobId=92",
    ];
    assert_eq!(summary(&job(&log(&lines), "92")), (1, "PENDING"));
}

#[test]
fn every_way_to_start() {
    let lines = [
        "08:00:00 sched: Allocate JobID=1 NodeList=a #CPUs=1",
        "08:00:00 sched/backfill: _start_job: Started JobId=2 in p on b",
        "08:00:00 sched: _slurm_rpc_allocate_resources JobId=3 NodeList=c usec=5",
    ];
    assert_eq!(Site::with(&log(&lines)).column("jobs", "state"), ["RUNNING"; 3]);
}

#[test]
fn a_cause_may_stand_on_a_line_about_the_node_alone() {
    let lines = [
        "08:00:00 sched: Allocate JobId=93 NodeList=a #CPUs=1",
        "08:00:00 sched: Allocate JobId=94 NodeList=b #CPUs=1",
        "08:00:01 error: validate_node_specs: Prolog or job env setup failure on node a, draining the node",
        "08:00:01 Requeuing JobId=93",
        "08:00:01 Requeuing JobId=94",
    ];
    let site = Site::with(&log(&lines));
    assert_eq!(
        (causes(&site.job("93")), causes(&site.job("94"))),
        (vec![json!("launch.prolog")], vec![json!("requeued.command")])
    );
    assert_eq!(site.job("94")["restarts"][0]["confidence"], "likely");
}
