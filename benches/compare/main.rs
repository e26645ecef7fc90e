//! Measures jobtrace beside the tools that a user could pick instead, on simulated clusters.
//!
//!     cargo bench -- [import] [readers] [queries] [scale] [accuracy] [slurm2sql] [--seed N]
//!     cargo bench -- generate ATTEMPTS [FORMAT] [SHAPE] > dump.txt

mod measure;
#[path = "../simulation/mod.rs"]
mod simulation;

use std::fs::File;
use std::io::BufWriter;

use itertools::Itertools;
use measure::{JOBTRACE, Peers, bytes, command, folder, jobtrace, json, once, race, remove, succeed};
use simulation::formats::{self, Format};
use simulation::{Attempt, Cluster, Plan, START, Shape, grade};
use strum::IntoEnumIterator;

const MILLION: u64 = 1_000_000;
const RUNS: usize = 5;
const NOTHING: &dyn Fn() = &|| ();

fn write(name: &str, format: Format, attempts: impl Iterator<Item = Attempt>, now: i64) {
    let file = File::create(folder().join(name)).unwrap();
    formats::write(&mut BufWriter::new(&file), format, attempts, now).unwrap();
    // Otherwise the first contender would pay for writing it out.
    file.sync_all().unwrap();
}

fn attempts(plan: Plan) -> Box<dyn Iterator<Item = Attempt>> {
    if plan.shape != Shape::Shuffled {
        return Box::new(Cluster::new(plan));
    }
    let mut all = Cluster::new(plan).collect_vec();
    fastrand::Rng::with_seed(plan.seed).shuffle(&mut all);
    Box::new(all.into_iter())
}

fn load_duckdb(peers: &Peers) -> std::process::Command {
    command(&peers.duckdb, &["peer.duckdb", "CREATE TABLE jobs AS FROM read_csv('dump.txt', delim='|')"])
}

fn import(plan: Plan, peers: &Peers) {
    println!(
        "\n| Shape | jobtrace | DuckDB | sqlite3 | Against DuckDB | Against sqlite3 | Again | Bytes an attempt | Peak MiB |\n|---|---|---|---|---|---|---|---|---|"
    );
    let indexes = "CREATE INDEX a ON jobs (JobIDRaw); CREATE INDEX b ON jobs (Submit); CREATE INDEX c ON jobs (End)";
    for shape in Shape::iter() {
        write("dump.txt", Format::Parsable, attempts(Plan { shape, ..plan }), i64::MAX);
        let own = || jobtrace("own.db", &["import", "dump.txt"]);
        let sqlite = command("sqlite3", &["peer.sqlite", ".separator |", ".import dump.txt jobs", indexes]);
        let [first, again, duckdb, sqlite] = race(
            RUNS,
            [
                (own(), &|| remove("own.db")),
                (own(), NOTHING),
                (load_duckdb(peers), &|| remove("peer.duckdb")),
                (sqlite, &|| remove("peer.sqlite")),
            ],
        );
        remove("own.db");
        let (_, memory) = once("own.db", &["import", "dump.txt"]);
        let size = bytes("own.db") / plan.attempts as f64;
        println!(
            "| {shape} | {first:.2} s | {duckdb:.2} s | {sqlite:.2} s | {:.1}x | {:.1}x | {again:.2} s | {size:.0} | {memory:.0} |",
            duckdb / first,
            sqlite / first
        );
    }
}

fn slurm2sql(plan: Plan, peers: &Peers) {
    write("dump.txt", Format::Parsable, attempts(plan), i64::MAX);
    // slurm2sql reads only commas.
    let mut dump =
        csv::ReaderBuilder::new().delimiter(b'|').has_headers(false).from_path(folder().join("dump.txt")).unwrap();
    let mut commas = csv::Writer::from_path(folder().join("other.txt")).unwrap();
    dump.byte_records().for_each(|row| commas.write_byte_record(&row.unwrap()).unwrap());
    commas.into_inner().unwrap().sync_all().unwrap();
    let peer = command(&peers.slurm2sql, &["-u", "--csv-input", "other.txt", "peer.sqlite"]);
    let [own, peer] = race(
        1,
        [(jobtrace("own.db", &["import", "dump.txt"]), &|| remove("own.db")), (peer, &|| remove("peer.sqlite"))],
    );
    println!(
        "\nslurm2sql: {peer:.0} s, {:.0}x jobtrace's time, {:.0} bytes an attempt",
        peer / own,
        bytes("peer.sqlite") / plan.attempts as f64
    );
}

fn readers(plan: Plan) {
    println!("\n| Reader | Input MB | MB/s | Share of -P | Peak MiB |\n|---|---|---|---|---|");
    write("dump.txt", Format::Parsable, attempts(plan), i64::MAX);
    for format in Format::iter() {
        let size = if format == Format::Json { plan.attempts / 10 } else { plan.attempts };
        write("other.txt", format, attempts(Plan { attempts: size, ..plan }), i64::MAX);
        let fresh = &|| remove("own.db");
        let [own, plain] = race(
            RUNS,
            [
                (jobtrace("own.db", &["import", "other.txt"]), fresh),
                (jobtrace("own.db", &["import", "dump.txt"]), fresh),
            ],
        );
        fresh();
        let (speed, (_, memory)) = (bytes("other.txt") / 1e6 / own, once("own.db", &["import", "other.txt"]));
        println!(
            "| {format} | {:.0} | {speed:.0} | {:.2} | {memory:.0} |",
            bytes("other.txt") / 1e6,
            speed / (bytes("dump.txt") / 1e6 / plain)
        );
    }
}

/// The questions, on the dump that is in own.db and peer.duckdb.
fn ask(peers: &Peers, size: u64) {
    let restarted = json("own.db", &["jobs", "--restarted"]);
    let job = restarted[restarted.as_array().unwrap().len() / 2]["job"].as_str().unwrap();
    let [explain, version] = race(
        101,
        [(jobtrace("own.db", &["explain", job, "--offline"]), NOTHING), (command(JOBTRACE, &["--version"]), NOTHING)],
    );
    println!("\n| At {} million | Time | Compared |\n|---|---|---|", size / MILLION);
    println!("| explain | {:.1} ms | {:.1}x `--version` ({:.1} ms) |", explain * 1e3, explain / version, version * 1e3);
    for question in ["jobs --restarted", "incidents", "nodes"] {
        let repeated = command(
            &peers.duckdb,
            &["-readonly", "-csv", "peer.duckdb", "SELECT JobIDRaw FROM jobs GROUP BY ALL HAVING count(*) > 1"],
        );
        let [own, peer] =
            race(11, [(jobtrace("own.db", &question.split(' ').collect_vec()), NOTHING), (repeated, NOTHING)]);
        println!("| {question} | {:.1} ms | {:.1}x faster than DuckDB ({:.0} ms) |", own * 1e3, peer / own, peer * 1e3);
    }
    for question in
        ["losses", "losses --until 2026-01-07", "report --out report", "export --format parquet --out export"]
    {
        let (seconds, memory) = once("own.db", &question.split(' ').collect_vec());
        println!("| {} | {seconds:.2} s | {memory:.0} MiB |", question.split(" --out").next().unwrap());
    }
}

fn queries(plan: Plan, peers: &Peers) {
    write("dump.txt", Format::Parsable, attempts(plan), i64::MAX);
    race(
        1,
        [
            (jobtrace("own.db", &["import", "dump.txt"]), &|| remove("own.db")),
            (load_duckdb(peers), &|| remove("peer.duckdb")),
        ],
    );
    ask(peers, plan.attempts);
}

fn scale(plan: Plan, peers: &Peers) {
    let large = Plan { attempts: 10 * plan.attempts, ..plan };
    let fresh = &|| remove("own.db");
    println!("\n| Shape | One million | Ten million | Ratio | Peak MiB at ten |\n|---|---|---|---|---|");
    for shape in [Shape::Shuffled, Shape::Usual] {
        write("other.txt", Format::Parsable, attempts(Plan { shape, ..plan }), i64::MAX);
        write("dump.txt", Format::Parsable, attempts(Plan { shape, ..large }), i64::MAX);
        let [one, ten] = race(
            3,
            [
                (jobtrace("small.db", &["import", "other.txt"]), &|| remove("small.db")),
                (jobtrace("own.db", &["import", "dump.txt"]), fresh),
            ],
        );
        fresh();
        println!(
            "| {shape} | {one:.2} s | {ten:.2} s | {:.1} | {:.0} |",
            ten / one,
            once("own.db", &["import", "dump.txt"]).1
        );
    }
    race(1, [(load_duckdb(peers), &|| remove("peer.duckdb"))]);
    ask(peers, large.attempts);

    // As sacct gives a night: every job that waited or ran in it, so those that were open the night before come again.
    let (dusk, longer) =
        (START + (large.attempts as f64 / 1.5) as i64, Plan { attempts: large.attempts + plan.attempts / 4, ..plan });
    write("dump.txt", Format::Parsable, attempts(longer).filter(|own| own.submit <= dusk), dusk);
    write(
        "other.txt",
        Format::Parsable,
        attempts(longer).filter(|own| own.end > dusk && own.submit <= dusk + 86_400),
        dusk + 86_400,
    );
    fresh();
    succeed(&mut jobtrace("own.db", &["import", "dump.txt"]));
    let copy = || {
        std::fs::copy(folder().join("own.db"), folder().join("night.db")).unwrap();
        File::open(folder().join("night.db")).unwrap().sync_all().unwrap();
    };
    let [added, alone] = race(
        RUNS,
        [
            (jobtrace("night.db", &["import", "other.txt"]), &copy),
            (jobtrace("small.db", &["import", "other.txt"]), &|| remove("small.db")),
        ],
    );
    println!(
        "\nOne more night: {:.0} ms into ten million, {:.0} ms into an empty database ({:.2}x)",
        added * 1e3,
        alone * 1e3,
        added / alone
    );
}

fn accuracy(plan: Plan) {
    let load = |attempts: &mut dyn Iterator<Item = Attempt>| {
        write("dump.txt", Format::Parsable, attempts, i64::MAX);
        remove("own.db");
        succeed(&mut jobtrace("own.db", &["import", "dump.txt"]));
    };
    let all = Cluster::new(Plan { bad_nodes: 3, ..plan }).collect_vec();
    load(&mut all.iter().copied().filter(|own| own.is_last));
    let hidden = grade::hidden_restarts(&all, &json("own.db", &["jobs", "--restarted"]));
    println!(
        "\nWithout -D: precision {}, recall {}; `node` is right for {} and said of {}",
        hidden.precision, hidden.recall, hidden.node_precision, hidden.node_recall
    );
    load(&mut all.iter().copied());
    println!(
        "With -D: {} of incidents have exactly their jobs",
        grade::incidents(&all, &json("own.db", &["incidents"]))
    );
    println!("Planted: cn0000, cn0001, cn0002; suspect: {}", grade::suspects(&json("own.db", &["nodes"])).join(", "));
    const SEEDS: u64 = 100;
    let accuses = |seed: &u64| {
        // Only the interrupted and the newest jobs bear on the ranking.
        load(
            &mut Cluster::new(Plan { seed: *seed, ..plan })
                .enumerate()
                .filter(|(index, own)| {
                    own.cause.is_some() || own.restarts > 0 || *index as u64 > plan.attempts - 20_000
                })
                .map(|(_, own)| own),
        );
        !grade::suspects(&json("own.db", &["nodes"])).is_empty()
    };
    println!(
        "With no bad node, {} of {SEEDS} seeds accuse one",
        (plan.seed..plan.seed + SEEDS).filter(accuses).count()
    );
}

fn main() {
    let words = std::env::args().skip(1).filter(|word| word != "--bench").collect_vec();
    let after =
        |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1).map(|word| word.parse::<u64>().unwrap());
    let mut plan = Plan {
        seed: after("--seed").unwrap_or_else(|| fastrand::u64(..MILLION)),
        attempts: MILLION,
        shape: Shape::Usual,
        bad_nodes: 0,
    };
    if let Some(size) = after("generate") {
        (plan.attempts, plan.shape) = (size, words.iter().find_map(|word| word.parse().ok()).unwrap_or(Shape::Usual));
        let format = words.iter().find_map(|word| word.parse().ok()).unwrap_or(Format::Parsable);
        return formats::write(&mut BufWriter::new(std::io::stdout().lock()), format, attempts(plan), i64::MAX)
            .unwrap();
    }
    let peers = measure::install_peers();
    println!("Seed {}, {} cores", plan.seed, std::thread::available_parallelism().unwrap());
    let sections: [(&str, &dyn Fn()); 6] = [
        ("import", &|| import(plan, &peers)),
        ("readers", &|| readers(plan)),
        ("queries", &|| queries(plan, &peers)),
        ("scale", &|| scale(plan, &peers)),
        ("accuracy", &|| accuracy(plan)),
        ("slurm2sql", &|| slurm2sql(plan, &peers)),
    ];
    let is_named = |name: &str| words.iter().any(|word| word == name);
    let runs_all = !sections.iter().any(|(name, _)| is_named(name));
    sections.iter().filter(|(name, _)| runs_all || is_named(name)).for_each(|(_, section)| section());
}
