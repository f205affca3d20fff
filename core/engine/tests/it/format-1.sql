-- A dump of the state of one run, in the first stored format.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    data   TEXT NOT NULL
);
INSERT INTO runs VALUES(1,'run-20270102-155302-4077','{"id":"run-20270102-155302-4077","mode":"automatic","state":{"state":"failed","reason":"2 of 4 tasks are done. Failed: c"},"objective":"Keep a record","baseBranch":"main","base":{"id":"aa19f1b7eb5f8863bff8bfcca459af249c55b191","tree":"6cbbe778cffa83d298e4a5d3f114ac05d96b3ad7"},"tip":{"id":"a408af7cb580f743525502ce1416c72a7014f0cd","tree":"8ff03ad4e50d2f5804dd54e21bfd752834095879"},"options":{"yes":true,"noLand":false},"planId":"d506f9d8","landed":{"tip":"a408af7cb580f743525502ce1416c72a7014f0cd","commit":"a408af7cb580f743525502ce1416c72a7014f0cd","at":1798905183499},"replans":1,"agents":["style reviewer: opencode, its own model","workers: opencode, its own model"],"notes":[],"createdAt":1798905182804,"updatedAt":1798905183458,"request":"d95a82463466a6c4","branchAt":"a408af7cb580f743525502ce1416c72a7014f0cd","passedPreflight":true,"redOnBase":[],"claimedSuites":[],"baselinedPlan":"d506f9d8","approvedPlan":"d506f9d8","approvedLanding":"a408af7cb580f743525502ce1416c72a7014f0cd","landingBranch":null,"verifyCommands":[],"rewrittenJudges":{}}');
CREATE TABLE run_inputs (
    run    TEXT PRIMARY KEY,
    config TEXT NOT NULL,
    plan   TEXT NOT NULL
);
INSERT INTO run_inputs VALUES('run-20270102-155302-4077','{"orchestrator":{"budget":{"softCapUsd":5,"hardCapUsd":20,"maxTokens":50000000},"replan":{"maxIterations":1},"humanGates":{"planApproval":true,"preMerge":true},"worker":{"backend":"opencode","maxConcurrent":3,"timeoutMinutes":30,"infraRetryMax":3,"maxRepairs":1,"maxSteps":300,"sharedFiles":["**/Cargo.toml","**/Cargo.lock","**/package.json","**/package-lock.json","**/npm-shrinkwrap.json","**/pnpm-lock.yaml","**/yarn.lock","**/pyproject.toml","**/requirements*.txt","**/uv.lock","**/poetry.lock","**/go.mod","**/go.sum"]},"worktree":{"baseDir":null,"setup":null,"copy":[]},"review":{"default":[]},"checks":{"suites":{"quick":[],"full":[{"name":"full","command":"test ! -e bad"}]},"usage":{"verify":"quick","integration":"full","regression":"full"},"maxConcurrent":null,"protect":["**/tests/**","**/test/**","**/__tests__/**","**/__snapshots__/**","**/*.test.*","**/*.spec.*","**/test_*.py","**/*_test.py","**/*_test.go","**/package.json","**/Makefile","**/makefile","**/GNUmakefile","**/conftest.py","**/pytest.ini","**/tox.ini","**/jest.config.*","**/vitest.config.*","**/vitest.workspace.*","**/.mocharc*","**/.npmrc","**/.cargo/config","**/.cargo/config.toml","**/.config/nextest.toml",".cohort/**",".opencode/**"]}},"models":{"routing":{},"downgrade_on_soft_cap":"small_model","small_model":null},"agents":{"max_concurrent_specialists":5,"default_permission":{"deny":[]},"archetypes":[]},"memory":{"sections":[],"maxContextTokensPerHandoff":8000,"store":"jsonl","retention":{"decisions":"project"},"summarizationModel":null},"providers":{"providers":{"anthropic":{"apiKeyEnv":"ANTHROPIC_API_KEY"}},"backends":{},"opencode_binary_path":"opencode"}}','{"objective":"Keep a record","tasks":[]}');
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
INSERT INTO tasks VALUES(1,'run-20270102-155302-4077','a','done',0,0,0,4,'[]','{"card":{"id":"a","prompt":"Do a.","dependsOn":[],"fileOwnership":[],"reviewers":["style"]},"status":"done","reason":null,"held":false,"worker":"316d21e0","attempts":2,"summary":"","commit":"45f464e72ef001af544aa9cbc5e09f2100e95cc6","judgeChange":null,"batch":null,"createdAt":1798905182805,"updatedAt":1798905182986,"kept":null,"wantsReplan":false}');
INSERT INTO tasks VALUES(2,'run-20270102-155302-4077','b','done',0,0,0,3,'[]','{"card":{"id":"b","prompt":"Do b.","dependsOn":["a"],"fileOwnership":[]},"status":"done","reason":null,"held":false,"worker":"e357cc7e","attempts":1,"summary":"","commit":"a408af7cb580f743525502ce1416c72a7014f0cd","judgeChange":{"commit":"6eba97e4869d68a83cbf36203ede7da06a9126b4","files":["tests/limit"],"baseTestsPass":true,"newTestsPassOnBase":true,"concerns":[],"approvedBy":null,"rewritten":["tests/limit"]},"batch":null,"createdAt":1798905182805,"updatedAt":1798905183094,"kept":null,"wantsReplan":false}');
INSERT INTO tasks VALUES(3,'run-20270102-155302-4077','c','failed',0,1,0,2,'[]','{"card":{"id":"c","prompt":"Do c.","dependsOn":["b"],"fileOwnership":[],"reviewers":[]},"status":"failed","reason":"checks failed: full (after 2 attempts)","held":false,"worker":"cabc2b79","attempts":4,"summary":"","commit":null,"judgeChange":null,"batch":null,"createdAt":1798905182805,"updatedAt":1798905183455,"kept":{"start":{"id":"a408af7cb580f743525502ce1416c72a7014f0cd","tree":"8ff03ad4e50d2f5804dd54e21bfd752834095879"},"work":{"id":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","tree":"b1c10cfc427fc93de9f3bcf1a965ed15f3dc34d3"},"feedback":"checks failed: full\n\nfull exited with 1, with no output."},"wantsReplan":true}');
INSERT INTO tasks VALUES(4,'run-20270102-155302-4077','d','blocked',0,0,1,1,'[]','{"card":{"id":"d","prompt":"Do d.","dependsOn":["c"],"fileOwnership":[]},"status":"blocked","reason":"it depends on c, which failed","held":false,"worker":null,"attempts":0,"summary":"","commit":null,"judgeChange":null,"batch":null,"createdAt":1798905182805,"updatedAt":1798905183455,"kept":null,"wantsReplan":false}');
CREATE TABLE dependencies (
    run   TEXT NOT NULL,
    needs TEXT NOT NULL,
    task  TEXT NOT NULL,
    PRIMARY KEY (run, needs, task)
) WITHOUT ROWID;
INSERT INTO dependencies VALUES('run-20270102-155302-4077','a','b');
INSERT INTO dependencies VALUES('run-20270102-155302-4077','b','c');
INSERT INTO dependencies VALUES('run-20270102-155302-4077','c','d');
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
INSERT INTO workers VALUES(1,'316d21e0','run-20270102-155302-4077','merged',0,0,0,'{"id":"316d21e0","run":"run-20270102-155302-4077","task":"a","mode":"automatic","state":{"merged":"45f464e72ef001af544aa9cbc5e09f2100e95cc6"},"backend":"opencode","model":null,"session":"scripted-ff4cad3050a0d95e","start":{"id":"aa19f1b7eb5f8863bff8bfcca459af249c55b191","tree":"6cbbe778cffa83d298e4a5d3f114ac05d96b3ad7"},"work":{"id":"29a433e5cd3933b42f10dd743bae4d9cc6d91730","tree":"25c5c0732168dfc5eb1c97e389a1aed0d709f828"},"turns":2,"createdAt":1798905182846,"updatedAt":1798905182986,"card":null,"desk":{"slot":0,"state":"saved"},"turn":null,"feedback":null,"isBehind":false,"conflicts":[],"verifyCommand":null,"passedChecks":[],"queue":"outside","hasReservation":false}');
INSERT INTO workers VALUES(2,'e357cc7e','run-20270102-155302-4077','merged',0,0,0,'{"id":"e357cc7e","run":"run-20270102-155302-4077","task":"b","mode":"automatic","state":{"merged":"a408af7cb580f743525502ce1416c72a7014f0cd"},"backend":"opencode","model":null,"session":"scripted-7b90c903e6d5119e","start":{"id":"45f464e72ef001af544aa9cbc5e09f2100e95cc6","tree":"25c5c0732168dfc5eb1c97e389a1aed0d709f828"},"work":{"id":"6eba97e4869d68a83cbf36203ede7da06a9126b4","tree":"8ff03ad4e50d2f5804dd54e21bfd752834095879"},"turns":1,"createdAt":1798905182988,"updatedAt":1798905183094,"card":null,"desk":{"slot":1,"state":"saved"},"turn":null,"feedback":null,"isBehind":false,"conflicts":[],"verifyCommand":null,"passedChecks":[],"queue":"outside","hasReservation":false}');
INSERT INTO workers VALUES(3,'8953b571','run-20270102-155302-4077','failed',0,0,0,'{"id":"8953b571","run":"run-20270102-155302-4077","task":"c","mode":"automatic","state":{"failed":{"message":"checks failed: full (after 2 attempts)","classification":"logic"}},"backend":"opencode","model":null,"session":"scripted-6b5c52a7d18bba5f","start":{"id":"a408af7cb580f743525502ce1416c72a7014f0cd","tree":"8ff03ad4e50d2f5804dd54e21bfd752834095879"},"work":{"id":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","tree":"b1c10cfc427fc93de9f3bcf1a965ed15f3dc34d3"},"turns":2,"createdAt":1798905183096,"updatedAt":1798905183260,"card":null,"desk":{"slot":0,"state":"saved"},"turn":null,"feedback":"checks failed: full\n\nfull exited with 1, with no output.","isBehind":false,"conflicts":[],"verifyCommand":null,"passedChecks":[],"queue":"outside","hasReservation":false}');
INSERT INTO workers VALUES(4,'cabc2b79','run-20270102-155302-4077','failed',0,0,0,'{"id":"cabc2b79","run":"run-20270102-155302-4077","task":"c","mode":"automatic","state":{"failed":{"message":"checks failed: full (after 2 attempts)","classification":"logic"}},"backend":"opencode","model":null,"session":"scripted-6c00f82e1c0edbe1","start":{"id":"a408af7cb580f743525502ce1416c72a7014f0cd","tree":"8ff03ad4e50d2f5804dd54e21bfd752834095879"},"work":{"id":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","tree":"b1c10cfc427fc93de9f3bcf1a965ed15f3dc34d3"},"turns":2,"createdAt":1798905183278,"updatedAt":1798905183455,"card":null,"desk":{"slot":1,"state":"saved"},"turn":null,"feedback":"checks failed: full\n\nfull exited with 1, with no output.","isBehind":false,"conflicts":[],"verifyCommand":null,"passedChecks":[],"queue":"outside","hasReservation":false}');
CREATE TABLE counts (
    run  TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    n    INTEGER NOT NULL,
    PRIMARY KEY (run, kind, name)
) WITHOUT ROWID;
INSERT INTO counts VALUES('run-20270102-155302-4077','task','assigned',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','task','blocked',1);
INSERT INTO counts VALUES('run-20270102-155302-4077','task','done',2);
INSERT INTO counts VALUES('run-20270102-155302-4077','task','failed',1);
INSERT INTO counts VALUES('run-20270102-155302-4077','task','pending',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','task','running',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','completed',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','created',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','failed',2);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','merged',2);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','running',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','session_starting',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','verification_failed',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','verified',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','verifying',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','worktree_provisioning',0);
INSERT INTO counts VALUES('run-20270102-155302-4077','worker','worktree_ready',0);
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
INSERT INTO events VALUES(1,'run-20270102-155302-4077',NULL,NULL,1,0,1798905182804,'{"type":"run","to":{"state":"preflight"}}');
INSERT INTO events VALUES(2,'run-20270102-155302-4077',NULL,NULL,1,0,1798905182833,'{"type":"span","activity":"check","startedAt":1798905182830}');
INSERT INTO events VALUES(3,'run-20270102-155302-4077',NULL,NULL,1,0,1798905182833,'{"type":"checks","phase":"preflight","commit":"aa19f1b7eb5f8863bff8bfcca459af249c55b191","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(4,'run-20270102-155302-4077',NULL,NULL,1,0,1798905182837,'{"type":"approval","gate":"plan","subject":"d506f9d8","by":"flag"}');
INSERT INTO events VALUES(5,'run-20270102-155302-4077',NULL,NULL,1,0,1798905182840,'{"type":"run","to":{"state":"running"}}');
INSERT INTO events VALUES(6,'run-20270102-155302-4077','a','316d21e0',1,0,1798905182847,'{"type":"state","to":"created"}');
INSERT INTO events VALUES(7,'run-20270102-155302-4077','a',NULL,1,0,1798905182847,'{"type":"task","status":"assigned"}');
INSERT INTO events VALUES(8,'run-20270102-155302-4077','a','316d21e0',2,0,1798905182848,'{"type":"state","from":"created","to":"worktree_provisioning"}');
INSERT INTO events VALUES(9,'run-20270102-155302-4077','a','316d21e0',3,0,1798905182860,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(10,'run-20270102-155302-4077','a','316d21e0',4,0,1798905182860,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(11,'run-20270102-155302-4077','a','316d21e0',5,0,1798905182862,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(12,'run-20270102-155302-4077','a',NULL,1,0,1798905182862,'{"type":"task","status":"running"}');
INSERT INTO events VALUES(13,'run-20270102-155302-4077','a','316d21e0',6,0,1798905182864,'{"type":"turn","role":"worker","agent":null,"attempt":1,"backend":"opencode","model":null}');
INSERT INTO events VALUES(14,'run-20270102-155302-4077','a','316d21e0',7,1,1798905182866,'{"type":"client_event","role":"worker","kind":"message","summary":"Done.","clientTs":1798905182866}');
INSERT INTO events VALUES(15,'run-20270102-155302-4077','a','316d21e0',8,1,1798905182866,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905182866}');
INSERT INTO events VALUES(16,'run-20270102-155302-4077','a','316d21e0',9,0,1798905182866,'{"type":"span","activity":"agent","startedAt":1798905182864}');
INSERT INTO events VALUES(17,'run-20270102-155302-4077','a','316d21e0',10,0,1798905182867,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(18,'run-20270102-155302-4077','a','316d21e0',11,0,1798905182872,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(19,'run-20270102-155302-4077','a','316d21e0',12,0,1798905182893,'{"type":"verify","passed":true,"exitCode":0,"timedOut":false}');
INSERT INTO events VALUES(20,'run-20270102-155302-4077','a','316d21e0',13,0,1798905182894,'{"type":"state","from":"verifying","to":"verified"}');
INSERT INTO events VALUES(21,'run-20270102-155302-4077','a','316d21e0',14,0,1798905182907,'{"type":"turn","role":"reviewer","agent":"style","attempt":1,"backend":"opencode","model":null}');
INSERT INTO events VALUES(22,'run-20270102-155302-4077','a','316d21e0',15,1,1798905182909,'{"type":"client_event","role":"reviewer","kind":"idle","summary":"the turn ended","clientTs":1798905182909}');
INSERT INTO events VALUES(23,'run-20270102-155302-4077','a','316d21e0',16,0,1798905182910,'{"type":"span","activity":"review","startedAt":1798905182908}');
INSERT INTO events VALUES(24,'run-20270102-155302-4077','a','316d21e0',17,0,1798905182911,'{"type":"review","review":{"taskId":"a","reviewerId":"style","verdict":"revise","findings":[{"severity":"minor","file":"a.txt","line":1,"note":"Say which attempt."}],"commit":"9e376408abc74017bf6df0242d7a02f29f82a6a6","at":1798905182910}}');
INSERT INTO events VALUES(25,'run-20270102-155302-4077','a','316d21e0',18,0,1798905182912,'{"type":"state","from":"verified","to":"verification_failed","reason":"the style reviewer said revise (Say which attempt.). That stands until the same reviewer records a pass"}');
INSERT INTO events VALUES(26,'run-20270102-155302-4077','a','316d21e0',19,0,1798905182913,'{"type":"state","from":"verification_failed","to":"worktree_provisioning"}');
INSERT INTO events VALUES(27,'run-20270102-155302-4077','a','316d21e0',20,0,1798905182914,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(28,'run-20270102-155302-4077','a','316d21e0',21,0,1798905182915,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(29,'run-20270102-155302-4077','a','316d21e0',22,0,1798905182916,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(30,'run-20270102-155302-4077','a','316d21e0',23,0,1798905182918,'{"type":"turn","role":"worker","agent":null,"attempt":2,"backend":"opencode","model":null}');
INSERT INTO events VALUES(31,'run-20270102-155302-4077','a','316d21e0',24,1,1798905182919,'{"type":"client_event","role":"worker","kind":"message","summary":"Done.","clientTs":1798905182919}');
INSERT INTO events VALUES(32,'run-20270102-155302-4077','a','316d21e0',25,1,1798905182919,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905182919}');
INSERT INTO events VALUES(33,'run-20270102-155302-4077','a','316d21e0',26,0,1798905182920,'{"type":"span","activity":"agent","startedAt":1798905182918}');
INSERT INTO events VALUES(34,'run-20270102-155302-4077','a','316d21e0',27,0,1798905182920,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(35,'run-20270102-155302-4077','a','316d21e0',28,0,1798905182921,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(36,'run-20270102-155302-4077','a','316d21e0',29,0,1798905182944,'{"type":"verify","passed":true,"exitCode":0,"timedOut":false}');
INSERT INTO events VALUES(37,'run-20270102-155302-4077','a','316d21e0',30,0,1798905182944,'{"type":"state","from":"verifying","to":"verified"}');
INSERT INTO events VALUES(38,'run-20270102-155302-4077','a','316d21e0',31,0,1798905182960,'{"type":"turn","role":"reviewer","agent":"style","attempt":2,"backend":"opencode","model":null}');
INSERT INTO events VALUES(39,'run-20270102-155302-4077','a','316d21e0',32,1,1798905182962,'{"type":"client_event","role":"reviewer","kind":"idle","summary":"the turn ended","clientTs":1798905182962}');
INSERT INTO events VALUES(40,'run-20270102-155302-4077','a','316d21e0',33,0,1798905182962,'{"type":"span","activity":"review","startedAt":1798905182961}');
INSERT INTO events VALUES(41,'run-20270102-155302-4077','a','316d21e0',34,0,1798905182964,'{"type":"review","review":{"taskId":"a","reviewerId":"style","verdict":"pass","findings":[],"commit":"29a433e5cd3933b42f10dd743bae4d9cc6d91730","at":1798905182963}}');
INSERT INTO events VALUES(42,'run-20270102-155302-4077','a',NULL,1,0,1798905182984,'{"type":"span","activity":"check","startedAt":1798905182981}');
INSERT INTO events VALUES(43,'run-20270102-155302-4077','a',NULL,1,0,1798905182985,'{"type":"checks","phase":"integration","commit":"45f464e72ef001af544aa9cbc5e09f2100e95cc6","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(44,'run-20270102-155302-4077','a','316d21e0',35,0,1798905182985,'{"type":"merge","merged":true,"mergeSha":"45f464e72ef001af544aa9cbc5e09f2100e95cc6"}');
INSERT INTO events VALUES(45,'run-20270102-155302-4077','a','316d21e0',36,0,1798905182986,'{"type":"state","from":"verified","to":"merged"}');
INSERT INTO events VALUES(46,'run-20270102-155302-4077','a',NULL,1,0,1798905182986,'{"type":"task","status":"done"}');
INSERT INTO events VALUES(47,'run-20270102-155302-4077','b','e357cc7e',1,0,1798905182988,'{"type":"state","to":"created"}');
INSERT INTO events VALUES(48,'run-20270102-155302-4077','b',NULL,1,0,1798905182989,'{"type":"task","status":"assigned"}');
INSERT INTO events VALUES(49,'run-20270102-155302-4077','b','e357cc7e',2,0,1798905182990,'{"type":"state","from":"created","to":"worktree_provisioning"}');
INSERT INTO events VALUES(50,'run-20270102-155302-4077','b','e357cc7e',3,0,1798905183001,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(51,'run-20270102-155302-4077','b','e357cc7e',4,0,1798905183001,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(52,'run-20270102-155302-4077','b','e357cc7e',5,0,1798905183003,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(53,'run-20270102-155302-4077','b',NULL,1,0,1798905183003,'{"type":"task","status":"running"}');
INSERT INTO events VALUES(54,'run-20270102-155302-4077','b','e357cc7e',6,0,1798905183004,'{"type":"turn","role":"worker","agent":null,"attempt":1,"backend":"opencode","model":null}');
INSERT INTO events VALUES(55,'run-20270102-155302-4077','b','e357cc7e',7,1,1798905183007,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905183007}');
INSERT INTO events VALUES(56,'run-20270102-155302-4077','b','e357cc7e',8,0,1798905183008,'{"type":"span","activity":"agent","startedAt":1798905183005}');
INSERT INTO events VALUES(57,'run-20270102-155302-4077','b','e357cc7e',9,0,1798905183009,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(58,'run-20270102-155302-4077','b','e357cc7e',10,0,1798905183011,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(59,'run-20270102-155302-4077','b','e357cc7e',11,0,1798905183056,'{"type":"checks","phase":"base_tests","commit":"85ec238098a033c538902b4c86c9bee1130e0047","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(60,'run-20270102-155302-4077','b','e357cc7e',12,0,1798905183086,'{"type":"span","activity":"check","startedAt":1798905183083}');
INSERT INTO events VALUES(61,'run-20270102-155302-4077','b','e357cc7e',13,0,1798905183086,'{"type":"checks","phase":"new_tests","commit":"20c61544163eed8ef3f00593241d8c0f09c71be1","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(62,'run-20270102-155302-4077','b','e357cc7e',14,0,1798905183087,'{"type":"verify","passed":true,"exitCode":0,"timedOut":false}');
INSERT INTO events VALUES(63,'run-20270102-155302-4077','b','e357cc7e',15,0,1798905183087,'{"type":"judges","commit":"6eba97e4869d68a83cbf36203ede7da06a9126b4","files":["tests/limit"],"baseTestsPass":true,"newTestsPassOnBase":true,"concerns":[],"approvedBy":null,"rewritten":["tests/limit"]}');
INSERT INTO events VALUES(64,'run-20270102-155302-4077','b','e357cc7e',16,0,1798905183087,'{"type":"state","from":"verifying","to":"verified"}');
INSERT INTO events VALUES(65,'run-20270102-155302-4077','b',NULL,1,0,1798905183094,'{"type":"checks","phase":"integration","commit":"a408af7cb580f743525502ce1416c72a7014f0cd","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(66,'run-20270102-155302-4077','b','e357cc7e',17,0,1798905183094,'{"type":"merge","merged":true,"mergeSha":"a408af7cb580f743525502ce1416c72a7014f0cd"}');
INSERT INTO events VALUES(67,'run-20270102-155302-4077','b','e357cc7e',18,0,1798905183094,'{"type":"state","from":"verified","to":"merged"}');
INSERT INTO events VALUES(68,'run-20270102-155302-4077','b',NULL,1,0,1798905183094,'{"type":"task","status":"done"}');
INSERT INTO events VALUES(69,'run-20270102-155302-4077','c','8953b571',1,0,1798905183096,'{"type":"state","to":"created"}');
INSERT INTO events VALUES(70,'run-20270102-155302-4077','c',NULL,1,0,1798905183096,'{"type":"task","status":"assigned"}');
INSERT INTO events VALUES(71,'run-20270102-155302-4077','c','8953b571',2,0,1798905183098,'{"type":"state","from":"created","to":"worktree_provisioning"}');
INSERT INTO events VALUES(72,'run-20270102-155302-4077','c','8953b571',3,0,1798905183110,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(73,'run-20270102-155302-4077','c','8953b571',4,0,1798905183110,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(74,'run-20270102-155302-4077','c','8953b571',5,0,1798905183112,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(75,'run-20270102-155302-4077','c',NULL,1,0,1798905183112,'{"type":"task","status":"running"}');
INSERT INTO events VALUES(76,'run-20270102-155302-4077','c','8953b571',6,0,1798905183113,'{"type":"turn","role":"worker","agent":null,"attempt":1,"backend":"opencode","model":null}');
INSERT INTO events VALUES(77,'run-20270102-155302-4077','c','8953b571',7,1,1798905183116,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905183116}');
INSERT INTO events VALUES(78,'run-20270102-155302-4077','c','8953b571',8,0,1798905183117,'{"type":"span","activity":"agent","startedAt":1798905183115}');
INSERT INTO events VALUES(79,'run-20270102-155302-4077','c','8953b571',9,0,1798905183117,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(80,'run-20270102-155302-4077','c','8953b571',10,0,1798905183118,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(81,'run-20270102-155302-4077','c','8953b571',11,0,1798905183173,'{"type":"span","activity":"check","startedAt":1798905183170}');
INSERT INTO events VALUES(82,'run-20270102-155302-4077','c','8953b571',12,0,1798905183173,'{"type":"checks","phase":"base_tests","commit":"c21f9d13018e286373c6a09c9ebb251f1b37477f","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(83,'run-20270102-155302-4077','c','8953b571',13,0,1798905183189,'{"type":"span","activity":"check","startedAt":1798905183185}');
INSERT INTO events VALUES(84,'run-20270102-155302-4077','c','8953b571',14,0,1798905183189,'{"type":"checks","phase":"verify","commit":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(85,'run-20270102-155302-4077','c','8953b571',15,0,1798905183189,'{"type":"verify","passed":false,"exitCode":1,"timedOut":false}');
INSERT INTO events VALUES(86,'run-20270102-155302-4077','c','8953b571',16,0,1798905183190,'{"type":"state","from":"verifying","to":"verification_failed","reason":"checks failed: full"}');
INSERT INTO events VALUES(87,'run-20270102-155302-4077','c','8953b571',17,0,1798905183190,'{"type":"state","from":"verification_failed","to":"worktree_provisioning"}');
INSERT INTO events VALUES(88,'run-20270102-155302-4077','c','8953b571',18,0,1798905183192,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(89,'run-20270102-155302-4077','c','8953b571',19,0,1798905183193,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(90,'run-20270102-155302-4077','c','8953b571',20,0,1798905183194,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(91,'run-20270102-155302-4077','c','8953b571',21,0,1798905183196,'{"type":"turn","role":"worker","agent":null,"attempt":2,"backend":"opencode","model":null}');
INSERT INTO events VALUES(92,'run-20270102-155302-4077','c','8953b571',22,1,1798905183197,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905183197}');
INSERT INTO events VALUES(93,'run-20270102-155302-4077','c','8953b571',23,0,1798905183198,'{"type":"span","activity":"agent","startedAt":1798905183196}');
INSERT INTO events VALUES(94,'run-20270102-155302-4077','c','8953b571',24,0,1798905183198,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(95,'run-20270102-155302-4077','c','8953b571',25,0,1798905183199,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(96,'run-20270102-155302-4077','c','8953b571',26,0,1798905183242,'{"type":"span","activity":"check","startedAt":1798905183239}');
INSERT INTO events VALUES(97,'run-20270102-155302-4077','c','8953b571',27,0,1798905183243,'{"type":"checks","phase":"base_tests","commit":"c21f9d13018e286373c6a09c9ebb251f1b37477f","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(98,'run-20270102-155302-4077','c','8953b571',28,0,1798905183258,'{"type":"span","activity":"check","startedAt":1798905183255}');
INSERT INTO events VALUES(99,'run-20270102-155302-4077','c','8953b571',29,0,1798905183258,'{"type":"checks","phase":"verify","commit":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(100,'run-20270102-155302-4077','c','8953b571',30,0,1798905183259,'{"type":"verify","passed":false,"exitCode":1,"timedOut":false}');
INSERT INTO events VALUES(101,'run-20270102-155302-4077','c','8953b571',31,0,1798905183259,'{"type":"state","from":"verifying","to":"verification_failed","reason":"checks failed: full"}');
INSERT INTO events VALUES(102,'run-20270102-155302-4077','c','8953b571',32,0,1798905183260,'{"type":"state","from":"verification_failed","to":"failed","reason":"checks failed: full (after 2 attempts)"}');
INSERT INTO events VALUES(103,'run-20270102-155302-4077','c',NULL,1,0,1798905183261,'{"type":"task","status":"failed","reason":"checks failed: full (after 2 attempts)"}');
INSERT INTO events VALUES(104,'run-20270102-155302-4077','d',NULL,1,0,1798905183261,'{"type":"task","status":"blocked","reason":"it depends on c, which failed"}');
INSERT INTO events VALUES(105,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183274,'{"type":"turn","role":"planner","agent":null,"attempt":1,"backend":"opencode","model":null}');
INSERT INTO events VALUES(106,'run-20270102-155302-4077',NULL,NULL,1,1,1798905183275,'{"type":"client_event","role":"planner","kind":"idle","summary":"the turn ended","clientTs":1798905183275}');
INSERT INTO events VALUES(107,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183275,'{"type":"span","activity":"plan","startedAt":1798905183274}');
INSERT INTO events VALUES(108,'run-20270102-155302-4077','c',NULL,1,0,1798905183276,'{"type":"task","status":"pending"}');
INSERT INTO events VALUES(109,'run-20270102-155302-4077','d',NULL,1,0,1798905183277,'{"type":"task","status":"pending"}');
INSERT INTO events VALUES(110,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183277,'{"type":"replan","iteration":1,"reason":"c: checks failed: full (after 2 attempts)","affectedTaskIds":["c"],"newTaskIds":["c","d"]}');
INSERT INTO events VALUES(111,'run-20270102-155302-4077','c','cabc2b79',1,0,1798905183278,'{"type":"state","to":"created"}');
INSERT INTO events VALUES(112,'run-20270102-155302-4077','c',NULL,1,0,1798905183279,'{"type":"task","status":"assigned"}');
INSERT INTO events VALUES(113,'run-20270102-155302-4077','c','cabc2b79',2,0,1798905183280,'{"type":"state","from":"created","to":"worktree_provisioning"}');
INSERT INTO events VALUES(114,'run-20270102-155302-4077','c','cabc2b79',3,0,1798905183298,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(115,'run-20270102-155302-4077','c','cabc2b79',4,0,1798905183298,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(116,'run-20270102-155302-4077','c','cabc2b79',5,0,1798905183299,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(117,'run-20270102-155302-4077','c',NULL,1,0,1798905183300,'{"type":"task","status":"running"}');
INSERT INTO events VALUES(118,'run-20270102-155302-4077','c','cabc2b79',6,0,1798905183301,'{"type":"turn","role":"worker","agent":null,"attempt":3,"backend":"opencode","model":null}');
INSERT INTO events VALUES(119,'run-20270102-155302-4077','c','cabc2b79',7,1,1798905183305,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905183305}');
INSERT INTO events VALUES(120,'run-20270102-155302-4077','c','cabc2b79',8,0,1798905183305,'{"type":"span","activity":"agent","startedAt":1798905183301}');
INSERT INTO events VALUES(121,'run-20270102-155302-4077','c','cabc2b79',9,0,1798905183306,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(122,'run-20270102-155302-4077','c','cabc2b79',10,0,1798905183308,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(123,'run-20270102-155302-4077','c','cabc2b79',11,0,1798905183360,'{"type":"span","activity":"check","startedAt":1798905183357}');
INSERT INTO events VALUES(124,'run-20270102-155302-4077','c','cabc2b79',12,0,1798905183361,'{"type":"checks","phase":"base_tests","commit":"c21f9d13018e286373c6a09c9ebb251f1b37477f","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(125,'run-20270102-155302-4077','c','cabc2b79',13,0,1798905183389,'{"type":"span","activity":"check","startedAt":1798905183386}');
INSERT INTO events VALUES(126,'run-20270102-155302-4077','c','cabc2b79',14,0,1798905183390,'{"type":"checks","phase":"verify","commit":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(127,'run-20270102-155302-4077','c','cabc2b79',15,0,1798905183390,'{"type":"verify","passed":false,"exitCode":1,"timedOut":false}');
INSERT INTO events VALUES(128,'run-20270102-155302-4077','c','cabc2b79',16,0,1798905183390,'{"type":"state","from":"verifying","to":"verification_failed","reason":"checks failed: full"}');
INSERT INTO events VALUES(129,'run-20270102-155302-4077','c','cabc2b79',17,0,1798905183391,'{"type":"state","from":"verification_failed","to":"worktree_provisioning"}');
INSERT INTO events VALUES(130,'run-20270102-155302-4077','c','cabc2b79',18,0,1798905183393,'{"type":"state","from":"worktree_provisioning","to":"worktree_ready"}');
INSERT INTO events VALUES(131,'run-20270102-155302-4077','c','cabc2b79',19,0,1798905183394,'{"type":"state","from":"worktree_ready","to":"session_starting"}');
INSERT INTO events VALUES(132,'run-20270102-155302-4077','c','cabc2b79',20,0,1798905183395,'{"type":"state","from":"session_starting","to":"running"}');
INSERT INTO events VALUES(133,'run-20270102-155302-4077','c','cabc2b79',21,0,1798905183396,'{"type":"turn","role":"worker","agent":null,"attempt":4,"backend":"opencode","model":null}');
INSERT INTO events VALUES(134,'run-20270102-155302-4077','c','cabc2b79',22,1,1798905183398,'{"type":"client_event","role":"worker","kind":"idle","summary":"the turn ended","clientTs":1798905183398}');
INSERT INTO events VALUES(135,'run-20270102-155302-4077','c','cabc2b79',23,0,1798905183398,'{"type":"span","activity":"agent","startedAt":1798905183397}');
INSERT INTO events VALUES(136,'run-20270102-155302-4077','c','cabc2b79',24,0,1798905183399,'{"type":"state","from":"running","to":"completed"}');
INSERT INTO events VALUES(137,'run-20270102-155302-4077','c','cabc2b79',25,0,1798905183400,'{"type":"state","from":"completed","to":"verifying"}');
INSERT INTO events VALUES(138,'run-20270102-155302-4077','c','cabc2b79',26,0,1798905183438,'{"type":"span","activity":"check","startedAt":1798905183435}');
INSERT INTO events VALUES(139,'run-20270102-155302-4077','c','cabc2b79',27,0,1798905183439,'{"type":"checks","phase":"base_tests","commit":"c21f9d13018e286373c6a09c9ebb251f1b37477f","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(140,'run-20270102-155302-4077','c','cabc2b79',28,0,1798905183452,'{"type":"span","activity":"check","startedAt":1798905183450}');
INSERT INTO events VALUES(141,'run-20270102-155302-4077','c','cabc2b79',29,0,1798905183453,'{"type":"checks","phase":"verify","commit":"6aaada9c526ca5af5a4c098a9e12e50635589cf6","result":{"suiteName":"full","passed":false,"checks":[{"name":"full","passed":false,"exitCode":1,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":["full"],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(142,'run-20270102-155302-4077','c','cabc2b79',30,0,1798905183453,'{"type":"verify","passed":false,"exitCode":1,"timedOut":false}');
INSERT INTO events VALUES(143,'run-20270102-155302-4077','c','cabc2b79',31,0,1798905183454,'{"type":"state","from":"verifying","to":"verification_failed","reason":"checks failed: full"}');
INSERT INTO events VALUES(144,'run-20270102-155302-4077','c','cabc2b79',32,0,1798905183455,'{"type":"state","from":"verification_failed","to":"failed","reason":"checks failed: full (after 2 attempts)"}');
INSERT INTO events VALUES(145,'run-20270102-155302-4077','c',NULL,1,0,1798905183455,'{"type":"task","status":"failed","reason":"checks failed: full (after 2 attempts)"}');
INSERT INTO events VALUES(146,'run-20270102-155302-4077','d',NULL,1,0,1798905183455,'{"type":"task","status":"blocked","reason":"it depends on c, which failed"}');
INSERT INTO events VALUES(147,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183458,'{"type":"run","to":{"state":"failed","reason":"2 of 4 tasks are done. Failed: c"}}');
INSERT INTO events VALUES(148,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183469,'{"type":"approval","gate":"landing","subject":"a408af7cb580f743525502ce1416c72a7014f0cd","by":"script"}');
INSERT INTO events VALUES(149,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183483,'{"type":"checks","phase":"regression","commit":"a408af7cb580f743525502ce1416c72a7014f0cd","result":{"suiteName":"full","passed":true,"checks":[{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}],"failed":[],"durationMs":2},"alreadyRed":[]}');
INSERT INTO events VALUES(150,'run-20270102-155302-4077',NULL,NULL,1,0,1798905183499,'{"type":"landed","branch":"main","commit":"a408af7cb580f743525502ce1416c72a7014f0cd"}');
CREATE TABLE ledger (
    run     TEXT NOT NULL,
    account TEXT NOT NULL,
    model   TEXT NOT NULL,
    worker  TEXT,
    data    TEXT NOT NULL,
    UNIQUE (run, account, model)
);
INSERT INTO ledger VALUES('run-20270102-155302-4077','316d21e0/opencode/scripted-ff4cad3050a0d95e','','316d21e0','{"task":"a","role":"worker","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.5}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','1f6da4b4/opencode/scripted-4b626f7081fc4be3','','316d21e0','{"task":"a","role":"reviewer","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.0}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','d5f1d5de/opencode/scripted-e365c322c1965259','','316d21e0','{"task":"a","role":"reviewer","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.0}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','e357cc7e/opencode/scripted-7b90c903e6d5119e','','e357cc7e','{"task":"b","role":"worker","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.25}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','8953b571/opencode/scripted-6b5c52a7d18bba5f','','8953b571','{"task":"c","role":"worker","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.5}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','5fb2d2c4/opencode/scripted-7ba56372c7da5fa6','',NULL,'{"task":null,"role":"planner","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.0}}');
INSERT INTO ledger VALUES('run-20270102-155302-4077','cabc2b79/opencode/scripted-6c00f82e1c0edbe1','','cabc2b79','{"task":"c","role":"worker","backend":"opencode","model":null,"usage":{"inputTokens":0,"outputTokens":0,"costUsd":0.5}}');
CREATE TABLE spend (
    run  TEXT PRIMARY KEY,
    data TEXT NOT NULL
);
INSERT INTO spend VALUES('run-20270102-155302-4077','{"nanoUsd":1750000000,"tokens":0,"unpricedTokens":0,"unpricedCharges":0}');
CREATE TABLE passes (
    run     TEXT NOT NULL,
    tree    TEXT NOT NULL,
    command TEXT NOT NULL, -- a digest, since the command may hold a key
    data    TEXT NOT NULL,
    PRIMARY KEY (run, tree, command)
);
INSERT INTO passes VALUES('run-20270102-155302-4077','6cbbe778cffa83d298e4a5d3f114ac05d96b3ad7','c894cf6b05b460d0','{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}');
INSERT INTO passes VALUES('run-20270102-155302-4077','25c5c0732168dfc5eb1c97e389a1aed0d709f828','c894cf6b05b460d0','{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}');
INSERT INTO passes VALUES('run-20270102-155302-4077','8ff03ad4e50d2f5804dd54e21bfd752834095879','c894cf6b05b460d0','{"name":"full","passed":true,"exitCode":0,"timedOut":false,"durationMs":2,"outputExcerpt":"","truncated":false,"flaky":false}');
CREATE TABLE slots (
    slot     INTEGER PRIMARY KEY,
    worker   TEXT,
    pinned   INTEGER NOT NULL DEFAULT 0, -- no other worker may take it
    prepared TEXT                        -- the commit that it was reset to ahead of need
);
INSERT INTO slots VALUES(0,NULL,0,'a408af7cb580f743525502ce1416c72a7014f0cd');
INSERT INTO slots VALUES(1,NULL,0,NULL);
CREATE TABLE batches (
    id   TEXT PRIMARY KEY,
    data TEXT NOT NULL
);
CREATE INDEX tasks_in_order ON tasks (run, seq);
CREATE INDEX tasks_by_status ON tasks (run, status, unmet, rank DESC, seq);
CREATE INDEX live_tasks ON tasks (run) WHERE live;
CREATE INDEX tasks_to_replan ON tasks (run) WHERE wants_replan;
CREATE INDEX workers_in_order ON workers (run, seq);
CREATE INDEX workers_by_state ON workers (run, state, seq);
CREATE INDEX busy_workers ON workers (seq) WHERE busy;
CREATE INDEX queued_workers ON workers (run) WHERE queued;
CREATE INDEX reserving_workers ON workers (run) WHERE reserved;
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
CREATE INDEX events_of_run ON events (run, seq);
CREATE INDEX steps_of_run ON events (run, seq) WHERE NOT chatter;
CREATE INDEX events_of_task ON events (run, task, seq) WHERE task IS NOT NULL;
CREATE INDEX events_of_worker ON events (worker, worker_seq) WHERE worker IS NOT NULL;
CREATE INDEX ledger_of_worker ON ledger (worker);
COMMIT;
PRAGMA user_version = 1;
