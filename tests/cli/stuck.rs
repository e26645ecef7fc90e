//! Why jobs wait, and faults in the set-up.

use serde_json::json;

use crate::site::{Site, field_of, project};

fn torque(folder: &str) -> Site {
    Site::of(&[folder], if folder.ends_with("spool-full") { "Asia/Shanghai" } else { "UTC" })
}

fn cause(site: &Site, id: &str) -> serde_json::Value {
    site.job(id)["stuck"]["cause"].take()
}

#[test]
fn slurms_reasons_come_with_their_particulars() {
    let site = Site::sample();
    let cases = [
        ("9746222", "waiting", "busy"),
        ("9746223", "node_unhealthy", "cn003 is IDLE+DRAIN: spool filesystem full"),
        ("9746224", "held", "scontrol release 9746224"),
        ("9746226", "never_satisfiable", "afterok:"),
        ("9746228", "limit_reached", "It alone asks for more than a limit of its QOS allows (node=1)"),
        ("9746229", "limit_reached", "cpu=4"),
        ("9746231", "never_satisfiable", "at most 01:00:00"),
        ("9746233_3", "limit_reached", "% limit"),
        ("9746235", "never_satisfiable", "0 with the features nvme"),
    ];
    for (id, expected, words) in cases {
        assert_eq!(cause(&site, id), expected, "{id}");
        site.run(&format!("explain {id}")).says(words);
    }
    let listed = site.column("jobs --stuck", "job");
    assert!(listed.contains(&json!("9746223")) && !listed.contains(&json!("9746222")));
}

#[test]
fn a_required_node_that_is_down_outranks_begin_time() {
    let site = Site::with(
        "JobId=1 JobName=a UserId=u(1) JobState=PENDING Reason=BeginTime ReqNodeList=n1 NumNodes=1\nNodeName=n1 CPUTot=4 State=DOWN Reason=fan\n",
    );
    assert_eq!(cause(&site, "1"), "node_unhealthy");
}

#[test]
fn someone_elses_endless_reservation_never_ends() {
    let site = Site::with(
        "JobId=1 JobName=a UserId=u(1) JobState=PENDING Reason=ReqNodeNotAvail ReqNodeList=n1 NumNodes=1\n\nNodeName=n1 CPUTot=4 State=IDLE+RESERVED\nNodeName=n2 CPUTot=4 State=IDLE\n\n\
         ReservationName=owner StartTime=2026-01-01T00:00:00 EndTime=2027-01-01T00:00:00 Nodes=n1 Users=v\n",
    );
    assert_eq!(cause(&site, "1"), "never_satisfiable");
}

#[test]
fn accounting_alone_gives_unknown_and_the_command_to_run() {
    let site = Site::with("JobID|Submit|State|Reason\n1|@08:00|PENDING|None\n");
    assert_eq!(cause(&site, "1"), "unknown");
    site.run("explain 1").says("scontrol show job 1");
}

#[test]
fn a_stale_snapshot_shows_its_age() {
    Site::with("JobId=1 JobName=a UserId=u(1) JobState=PENDING Reason=JobHeldUser LastSchedEval=2020-01-01T00:00:00\n")
        .run("explain 1")
        .says("That was at 2020-01-01 00:00:00")
        .says(" ago.");
}

#[test]
fn a_full_spool() {
    let site = torque("sample-data/torque/spool-full");
    site.run("explain 320")
        .says("ERROR: torque spool filesystem full")
        .says("restart pbs_mom")
        .says("releasehold -a 320")
        .says("Waiting will not help");
    assert_eq!(site.job("320")["stuck"]["nodes"], json!(["head"]));
    assert_eq!(site.column("check", "finding"), ["node_free_but_unhealthy"]);
}

#[test]
fn with_a_partial_node_list_a_sick_node_is_only_likely() {
    let checkjob = "# checkjob 5\nchecking job 5\n\nState: Idle  EState: Deferred\nOpsys: [NONE]  Features: [1][ppn=1]\nHolds:    Defer  (hold reason:  NoResources)\n";
    let site = Site::with(&format!(
        "{checkjob}\n# pbsnodes a\na\n     state = free\n     properties = x\n     status = message=ERROR: disk, full,ncpus=4\n"
    ));
    assert_eq!(site.job("5")["stuck"]["confidence"], "likely");
    site.run("explain 5").says("ERROR: disk, full").says("`1` or `ppn=1`");
}

#[test]
fn user_limits() {
    let site = torque("sample-data/torque/user-limits");
    assert_eq!(["873", "876"].map(|id| site.job(id)["stuck"]["waiting_helps"].take()), [true, false]);
    torque("sample-data/torque/maxnode").run("check").says("MAXPROC=16");
    assert_eq!(
        torque("sample-data/torque/pbs-sched").column("check", "finding"),
        ["pbs_sched_running", "maxproc_not_enforced"]
    );
}

#[test]
fn a_queue_and_a_job_that_share_no_node() {
    let stuck = torque("sample-data/torque/queue-properties").job("580")["stuck"].take();
    assert_eq!(
        (&stuck["cause"], field_of(&stuck["requirements"], "nodes_left")),
        (&json!("never_satisfiable"), vec![json!(5), json!(2), json!(0)])
    );
}

#[test]
fn holds_and_dead_nodes_under_torque() {
    let site = torque("tests/data/torque/holds");
    assert_eq!(
        ["489", "490", "491", "492", "493", "494"].map(|id| cause(&site, id)),
        ["held", "held", "held", "waiting", "held", "held"]
    );
    assert_eq!(site.column("check", "finding"), ["queue_stopped"]);
    assert_eq!(cause(&torque("tests/data/torque/rerun-node-failure-v6"), "630"), "node_unhealthy");
    assert_eq!(torque("tests/data/torque/rerun-preempt-loop").column("check", "finding"), ["preemption_loop"]);
}

#[test]
fn faults_in_mauis_set_up() {
    let site = Site::with(
        "GROUPCFG[a] PLIST=east\nset server scheduling = False\nERROR:    cannot send request to server head:42559 (server may not be running)\n",
    );
    assert_eq!(site.column("check", "finding"), ["scheduler_not_running", "scheduling_disabled", "plist_not_enforced"]);
}

#[test]
fn faults_in_a_slurm_cluster() {
    let site = Site::with(
        "JobID|Submit|Start|End|Timelimit|State\n1|2026-01-01T00:00:00|2026-01-01T00:00:00|Unknown|01:00:00|RUNNING\n2|@08:00|@08:00|@09:00|01:00:00|FAILED\n",
    );
    site.write("now-20260301.txt", "NodeName=n1 CPUTot=4 State=IDLE+DRAIN Reason=fan [ops@2026-01-01T00:00:00]\n\nJobId=3 JobName=a UserId=u(1) JobState=PENDING Reason=launch_failed_requeued_held\n").run("import now-20260301.txt").exits(0);
    assert_eq!(
        site.column("check", "finding"),
        ["node_drained_and_forgotten", "held_after_failed_launch", "runaway_jobs"]
    );
    assert_eq!(
        Site::of(&[&project("sample-data/slurm")], "Europe/Berlin").column("check", "finding"),
        ["rerun_erases_output", "restart_loop"]
    );
}

#[test]
fn without_an_id_the_killed_and_the_stuck_are_listed_too() {
    let site = Site::with(
        "JobID|End|State|NodeList\n1|@09:00|NODE_FAIL|n1\n\nJobId=2 JobName=a UserId=u(1) JobState=PENDING Reason=JobHeldUser\n",
    );
    site.run("explain --from in.txt").exits(0).says("1 n1 failed").says("It has a user hold");
}

#[test]
fn a_dependency_points_to_the_other_job_and_promises_nothing() {
    let told = Site::with(
        "JobId=7 JobName=a UserId=u(1) JobState=PENDING Reason=Dependency Dependency=afterok:4(unfulfilled)\n",
    )
    .job("7");
    assert_eq!(told["stuck"]["waiting_helps"], json!(null));
    assert!(told["advice"].to_string().contains("jobtrace explain 4"));
}

#[test]
fn a_waiting_job_needs_the_nodes_that_its_tasks_fill() {
    let job = "JobId=7 JobName=a UserId=u(1) JobState=PENDING Reason=PartitionConfig NumNodes=5 TRES=cpu=40,node=1\n";
    Site::with(&format!("{job}NodeName=n1 CPUTot=8 State=IDLE\nNodeName=n2 CPUTot=8 State=IDLE\n"))
        .run("explain 7")
        .says("2 nodes in the cluster (the job needs 5) <- too few");
}
