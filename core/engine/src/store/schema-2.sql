-- `config` has the suites, set-up and reviewers that a run started with. `settings` is the config
-- as last read for it, which gives its backends, routing and limits.
ALTER TABLE run_inputs ADD COLUMN settings TEXT NOT NULL DEFAULT '';
UPDATE run_inputs SET settings = config;

CREATE TABLE evidence (
    worker    TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    data      TEXT NOT NULL,
    PRIMARY KEY (worker, commit_id)
);

-- Lists of checks that have passed as a whole. A check that did not count may have failed.
CREATE TABLE suite_passes (
    run   TEXT NOT NULL,
    tree  TEXT NOT NULL,
    suite TEXT NOT NULL,    -- a digest of the commands
    clean INTEGER NOT NULL, -- no build output of another tree was present
    data  TEXT NOT NULL,    -- each check's result
    PRIMARY KEY (run, tree, suite)
) WITHOUT ROWID;

-- Each test's result, from the latest whole run of a command on a tree.
CREATE TABLE test_results (
    run     TEXT NOT NULL,
    tree    TEXT NOT NULL,
    command TEXT NOT NULL, -- its digest
    data    TEXT NOT NULL,
    PRIMARY KEY (run, tree, command)
);

-- The gate reads verdicts from the journal, so that none counts without being shown.
CREATE INDEX verdicts_of_task ON events (run, task, seq)
    WHERE NOT chatter AND data ->> 'type' = 'review';

UPDATE events SET data = json_set(data, '$.phase', 'regression')
    WHERE NOT chatter AND data ->> 'phase' = 'fresh';

-- Format 1 deleted a task that a replan replaced, and kept its workers.
INSERT INTO tasks (run, id, status, live, wants_replan, ownership, data)
    SELECT run, data ->> 'task', 'replaced', 0, 0, '[]', json_object(
        'card', json_object('id', data ->> 'task', 'prompt', ''),
        'status', 'replaced',
        'reason', 'a new plan replaced it',
        'worker', id,
        'attempts', sum(data ->> 'turns'),
        'summary', '',
        'createdAt', data ->> 'createdAt',
        'updatedAt', max(data ->> 'updatedAt'))
    FROM workers
    WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE run = workers.run AND id = workers.data ->> 'task')
    GROUP BY run, data ->> 'task';
