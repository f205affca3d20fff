-- The tables of the first stored format.
CREATE TABLE runs (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    data   TEXT NOT NULL
);
CREATE TABLE run_inputs (
    run    TEXT PRIMARY KEY,
    config TEXT NOT NULL,
    plan   TEXT NOT NULL
);
CREATE TABLE next_run (id TEXT NOT NULL);
CREATE TABLE tasks (
    seq          INTEGER PRIMARY KEY,
    run          TEXT NOT NULL,
    id           TEXT NOT NULL,
    status       TEXT NOT NULL,
    live         INTEGER NOT NULL,
    wants_replan INTEGER NOT NULL,
    unmet        INTEGER NOT NULL DEFAULT 0, -- dependencies that are not done
    rank         INTEGER NOT NULL DEFAULT 0, -- tasks on the longest chain that starts here
    ownership    TEXT NOT NULL,
    data         TEXT NOT NULL,
    UNIQUE (run, id)
);
CREATE INDEX tasks_in_order ON tasks (run, seq);
CREATE INDEX tasks_by_status ON tasks (run, status, unmet, rank DESC, seq);
CREATE INDEX live_tasks ON tasks (run) WHERE live;
CREATE INDEX tasks_to_replan ON tasks (run) WHERE wants_replan;
CREATE TABLE dependencies (
    run   TEXT NOT NULL,
    needs TEXT NOT NULL,
    task  TEXT NOT NULL,
    PRIMARY KEY (run, needs, task)
) WITHOUT ROWID;
CREATE TABLE workers (
    seq      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    run      TEXT NOT NULL,
    state    TEXT NOT NULL,
    busy     INTEGER NOT NULL, -- some process should be holding its lock
    queued   INTEGER NOT NULL,
    reserved INTEGER NOT NULL,
    data     TEXT NOT NULL
);
CREATE INDEX workers_in_order ON workers (run, seq);
CREATE INDEX workers_by_state ON workers (run, state, seq);
CREATE INDEX busy_workers ON workers (seq) WHERE busy;
CREATE INDEX queued_workers ON workers (run) WHERE queued;
CREATE INDEX reserving_workers ON workers (run) WHERE reserved;
CREATE TABLE counts (
    run  TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    n    INTEGER NOT NULL,
    PRIMARY KEY (run, kind, name)
) WITHOUT ROWID;
CREATE TRIGGER task_added AFTER INSERT ON tasks BEGIN
    INSERT INTO counts VALUES (new.run, 'task', new.status, 1) ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TRIGGER task_moved AFTER UPDATE OF status ON tasks WHEN old.status != new.status BEGIN
    UPDATE counts SET n = n - 1 WHERE (run, kind, name) = (old.run, 'task', old.status);
    INSERT INTO counts VALUES (new.run, 'task', new.status, 1) ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TRIGGER task_removed AFTER DELETE ON tasks BEGIN
    UPDATE counts SET n = n - 1 WHERE (run, kind, name) = (old.run, 'task', old.status);
END;
CREATE TRIGGER worker_added AFTER INSERT ON workers BEGIN
    INSERT INTO counts VALUES (new.run, 'worker', new.state, 1) ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TRIGGER worker_moved AFTER UPDATE OF state ON workers WHEN old.state != new.state BEGIN
    UPDATE counts SET n = n - 1 WHERE (run, kind, name) = (old.run, 'worker', old.state);
    INSERT INTO counts VALUES (new.run, 'worker', new.state, 1) ON CONFLICT DO UPDATE SET n = n + 1;
END;
CREATE TABLE events (
    seq        INTEGER PRIMARY KEY,
    run        TEXT NOT NULL,
    task       TEXT,
    worker     TEXT,
    worker_seq INTEGER,
    chatter    INTEGER NOT NULL, -- an agent's output, as opposed to a step of the run
    at         INTEGER NOT NULL,
    data       TEXT NOT NULL
);
CREATE INDEX events_of_run ON events (run, seq);
CREATE INDEX steps_of_run ON events (run, seq) WHERE NOT chatter;
CREATE INDEX events_of_task ON events (run, task, seq) WHERE task IS NOT NULL;
CREATE INDEX events_of_worker ON events (worker, worker_seq) WHERE worker IS NOT NULL;
CREATE TABLE ledger (
    run     TEXT NOT NULL,
    account TEXT NOT NULL,
    model   TEXT NOT NULL,
    worker  TEXT,
    data    TEXT NOT NULL,
    UNIQUE (run, account, model)
);
CREATE INDEX ledger_of_worker ON ledger (worker);
CREATE TABLE spend (
    run  TEXT PRIMARY KEY,
    data TEXT NOT NULL
);
CREATE TABLE passes (
    run     TEXT NOT NULL,
    tree    TEXT NOT NULL,
    command TEXT NOT NULL, -- a digest, since the command may hold a key
    data    TEXT NOT NULL,
    PRIMARY KEY (run, tree, command)
);
CREATE TABLE slots (
    slot     INTEGER PRIMARY KEY,
    worker   TEXT,
    pinned   INTEGER NOT NULL DEFAULT 0, -- no other worker may take it
    prepared TEXT                        -- the commit that it was reset to ahead of need
);
CREATE TABLE batches (
    id   TEXT PRIMARY KEY,
    data TEXT NOT NULL
);
PRAGMA user_version = 1;
