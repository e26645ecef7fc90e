-- Times are epoch seconds. Only the views at the end are a public interface (docs/database.md).

-- Observations ---------------------------------------------------------------------------------------------------

CREATE TABLE cluster (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    scheduler   TEXT NOT NULL,
    zone        TEXT NOT NULL,
    is_named    INTEGER NOT NULL,  -- 0 while no file or option has named it
    zone_stated INTEGER NOT NULL,  -- 0 while the zone is only this machine's
    UNIQUE (name, scheduler)
) STRICT;

CREATE TABLE source (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL,
    zone     TEXT NOT NULL,
    digest   TEXT NOT NULL,
    reading  TEXT NOT NULL,  -- the options that it was read with, apart from the zone
    complete INTEGER NOT NULL DEFAULT 0,
    pruned   INTEGER NOT NULL DEFAULT 0  -- some of its records may have been removed since
) STRICT;
CREATE INDEX source_by_digest ON source (digest);

CREATE TABLE coverage (
    cluster  INTEGER NOT NULL,
    topic    TEXT NOT NULL,
    source   INTEGER NOT NULL,
    records  INTEGER NOT NULL,
    first_at INTEGER,
    last_at  INTEGER,
    PRIMARY KEY (cluster, topic, source)
) STRICT, WITHOUT ROWID;

-- Every record of 256 consecutive job numbers, packed as in src/model/packing.rs and compressed with LZ4.
-- The id is (cluster << 44) + job number / 256.
CREATE TABLE block (
    id      INTEGER PRIMARY KEY,
    records BLOB NOT NULL
) STRICT;

-- Apart from the block, so that choosing blocks reads none of them.
CREATE TABLE block_summary (
    id          INTEGER PRIMARY KEY,
    first_at    INTEGER,
    last_at     INTEGER,
    last_raw_id INTEGER,           -- the highest raw id among its array tasks and components
    has_raw     INTEGER NOT NULL,  -- some record knows its job only by a raw id
    has_open    INTEGER NOT NULL   -- some job has no record of its end
) STRICT;
CREATE INDEX block_by_raw_id ON block_summary (last_raw_id) WHERE last_raw_id IS NOT NULL;
CREATE INDEX block_by_time ON block_summary (id >> 44, first_at);

CREATE TABLE node (
    cluster INTEGER NOT NULL,
    name    TEXT NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE node_record (
    cluster INTEGER NOT NULL,
    node    TEXT NOT NULL,
    at      INTEGER NOT NULL,  -- 0 for a snapshot without a date
    change  TEXT NOT NULL,
    state   TEXT NOT NULL,
    reason  TEXT NOT NULL,
    set_by  TEXT NOT NULL,
    facts   TEXT NOT NULL,
    until   INTEGER,
    source  INTEGER NOT NULL,
    line    INTEGER NOT NULL,
    PRIMARY KEY (cluster, node, at, change, state, reason, set_by, facts)
) STRICT, WITHOUT ROWID;
CREATE INDEX node_change_by_time ON node_record (cluster, at) WHERE change <> 'seen';

CREATE TABLE setting (
    cluster INTEGER NOT NULL,
    scope   TEXT NOT NULL,
    name    TEXT NOT NULL,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    at      INTEGER NOT NULL,  -- when it was last seen; 0 without a date
    source  INTEGER NOT NULL,
    line    INTEGER NOT NULL,
    PRIMARY KEY (cluster, scope, name, key, value)
) STRICT, WITHOUT ROWID;

-- Where nightly collection has got to.
CREATE TABLE collection (
    cluster INTEGER NOT NULL,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (cluster, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE collected_window (
    cluster  INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at  INTEGER NOT NULL,
    PRIMARY KEY (cluster, first_at, last_at)
) STRICT, WITHOUT ROWID;

-- What a digest has already told of.
CREATE TABLE announced (
    cluster INTEGER NOT NULL,
    subject TEXT NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (cluster, subject, at)
) STRICT, WITHOUT ROWID;

-- Derived from the observations ----------------------------------------------------------------------------------

-- The job numbers that show any sign of an interruption. Only these need the full analysis.
CREATE TABLE notable (
    cluster INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    stale   INTEGER NOT NULL,
    PRIMARY KEY (cluster, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX notable_stale ON notable (cluster, number) WHERE stale;

-- When something happened to a notable job, so that jobs can be joined by time.
CREATE TABLE moment (
    cluster     INTEGER NOT NULL,
    at          INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    failed_job  TEXT NOT NULL,  -- empty unless a node failure ended the job here
    failed_node TEXT NOT NULL,
    source      INTEGER NOT NULL,
    line        INTEGER NOT NULL,
    PRIMARY KEY (cluster, at, number, failed_job, failed_node)
) STRICT, WITHOUT ROWID;

-- Periods in which new evidence may have changed a conclusion.
CREATE TABLE stale_period (
    cluster  INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at  INTEGER NOT NULL
) STRICT;

CREATE TABLE restarted_job (
    cluster       INTEGER NOT NULL,
    number        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    job           TEXT NOT NULL,
    user          TEXT,
    name          TEXT,
    state         TEXT,
    restart_count INTEGER NOT NULL,
    is_exact      INTEGER NOT NULL,
    causes        TEXT NOT NULL,
    nodes         TEXT NOT NULL,
    first_at      INTEGER,
    last_at       INTEGER,
    PRIMARY KEY (cluster, number, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE hit (
    cluster       INTEGER NOT NULL,
    number        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    job           TEXT NOT NULL,
    at            INTEGER,
    restart       INTEGER,  -- NULL when the job was not run again
    user          TEXT,
    account       TEXT,
    partition     TEXT,
    cause         TEXT NOT NULL,
    confidence    TEXT,
    nodes         TEXT NOT NULL,
    caused_by     TEXT,
    width         INTEGER NOT NULL,
    cpu_hours     REAL,
    gpu_hours     REAL,
    billing_hours REAL,
    incident      TEXT,
    PRIMARY KEY (cluster, number, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX hit_by_time ON hit (cluster, at);

CREATE TABLE incident (
    cluster       INTEGER NOT NULL,
    at            INTEGER NOT NULL,
    id            TEXT NOT NULL,
    cause         TEXT NOT NULL,
    confidence    TEXT,
    nodes         TEXT NOT NULL,
    requeued      TEXT NOT NULL,
    killed        TEXT NOT NULL,
    users         TEXT NOT NULL,
    cpu_hours     REAL,
    gpu_hours     REAL,
    billing_hours REAL,
    PRIMARY KEY (cluster, at, id)
) STRICT, WITHOUT ROWID;

-- Views ----------------------------------------------------------------------------------------------------------

CREATE VIEW restarted_jobs AS
SELECT c.name AS cluster, job, user, j.name, state, restart_count, is_exact AS restart_count_is_exact, causes,
       first_at, last_at
FROM restarted_job j JOIN cluster c ON c.id = j.cluster;

CREATE VIEW interruptions AS
SELECT c.name AS cluster, job, at, iif(restart IS NULL, 'killed', 'requeued') AS outcome, restart, user, account,
       partition, cause, confidence, nodes, caused_by, cpu_hours AS lost_cpu_hours, gpu_hours AS lost_gpu_hours,
       billing_hours AS lost_billing_hours, incident
FROM hit h JOIN cluster c ON c.id = h.cluster;

CREATE VIEW incidents AS
SELECT i.id, c.name AS cluster, at, cause, confidence, nodes, requeued, killed, users, cpu_hours AS lost_cpu_hours,
       gpu_hours AS lost_gpu_hours
FROM incident i JOIN cluster c ON c.id = i.cluster;

CREATE VIEW node_events AS
SELECT c.name AS cluster, node, at, until, change, state, reason, set_by, s.name AS source, line
FROM node_record n JOIN cluster c ON c.id = n.cluster JOIN source s ON s.id = n.source
WHERE change <> 'seen';

CREATE VIEW sources AS
SELECT c.name AS cluster, s.name AS source, topic, records, first_at, last_at, s.zone
FROM coverage v JOIN cluster c ON c.id = v.cluster JOIN source s ON s.id = v.source;
