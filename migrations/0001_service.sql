-- Columns that end in _json hold JSON as text. Models and commands can produce NUL, which jsonb refuses
-- and text accepts once it is escaped.

CREATE TABLE accounts (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    -- The GitHub login at the last sign-in, or the name that the operator chose.
    name text NOT NULL,
    -- Null when the operator made the account.
    github_id bigint UNIQUE,
    -- These three override the service's limits.
    runs_per_month integer,
    runs_in_flight integer,
    repositories integer,
    model_base_url text,
    model_name text,
    -- Sealed under the service's secret.
    model_key bytea,
    created_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((model_base_url IS NULL) = (model_name IS NULL))
);
CREATE UNIQUE INDEX accounts_made_by_operator ON accounts (lower(name)) WHERE github_id IS NULL;

-- The id behind each name on the operator's lists, so that whoever registers a freed name inherits nothing.
CREATE TABLE owner_pins (
    login text PRIMARY KEY CHECK (login = lower(login)),
    owner_id bigint NOT NULL
);

-- Owners on the main GitHub. The id, where known, keeps the block through a rename.
CREATE TABLE blocked_owners (
    login text PRIMARY KEY CHECK (login = lower(login)),
    owner_id bigint,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON blocked_owners (owner_id);

-- One for each repository.
CREATE TABLE agents (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    -- The GitHub server's address, without a trailing slash.
    host text NOT NULL,
    -- owner/name
    repository text NOT NULL,
    -- An agent on an Enterprise Server is made by an account, and learns its two ids on its first run.
    enterprise boolean NOT NULL DEFAULT false,
    repository_id bigint,
    owner_id bigint,
    -- False for private and internal repositories.
    public boolean NOT NULL DEFAULT false,
    -- When the name, owner or visibility last changed. Older evidence cannot change them back.
    changed_at timestamptz,
    generation integer NOT NULL DEFAULT 1,
    -- Names the folder on workers, which delete every folder that no agent names.
    disk_id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    -- The worker that last had the disk.
    worker text,
    account_id uuid REFERENCES accounts ON DELETE SET NULL,
    claimed_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    first_run_at timestamptz,
    first_claimed_at timestamptz,
    CHECK (enterprise OR (repository_id IS NOT NULL AND owner_id IS NOT NULL))
);
CREATE UNIQUE INDEX agents_identity ON agents (host, repository_id) WHERE NOT enterprise;
CREATE INDEX ON agents (account_id);
CREATE INDEX ON agents (owner_id);
CREATE INDEX ON agents (lower(repository));

CREATE TABLE api_keys (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    -- Limits the key to one agent.
    agent_id uuid REFERENCES agents ON DELETE CASCADE,
    name text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    -- The key's last four characters.
    hint text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz
);
CREATE INDEX ON api_keys (account_id);
CREATE INDEX ON api_keys (agent_id);

-- People whom the claiming account has let in. They need not have signed in yet.
CREATE TABLE members (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    github_id bigint NOT NULL,
    login text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (agent_id, github_id)
);
CREATE INDEX ON members (github_id);

-- Claims that wait for a job token, with which GitHub can be asked who is an admin.
CREATE TABLE pending_claims (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (agent_id, account_id)
);
CREATE INDEX ON pending_claims (account_id);

CREATE TABLE memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    note text NOT NULL,
    -- A full memory forgets what runs wrote before what maintainers wrote.
    by_maintainer boolean NOT NULL,
    -- Dismissals outlast the model's notes while they fill no more than half.
    is_dismissal boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON memories (agent_id, id);

-- Exchanges, refused ones too. Each API process adds its counts every few seconds.
CREATE TABLE exchange_counts (
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    day date NOT NULL,
    exchanges bigint NOT NULL,
    PRIMARY KEY (agent_id, day)
);

-- No foreign keys: one would lock the agent's row on every exchange, and would let deleting an agent free its jti.
CREATE TABLE capabilities (
    hash bytea PRIMARY KEY,
    jti_hash bytea NOT NULL UNIQUE,
    agent_id uuid NOT NULL,
    generation integer NOT NULL,
    -- What the OIDC token said about the job.
    job_json text NOT NULL,
    run_id uuid,
    expires_at timestamptz NOT NULL,
    -- When the OIDC token can no longer be replayed.
    jti_expires_at timestamptz NOT NULL
);

-- A key names a payer and a period. Counters outlive agents and accounts, so deleting one earns no new runs.
CREATE TABLE quota_counters (
    key text COLLATE "C" PRIMARY KEY,
    used integer NOT NULL CHECK (used >= 0),
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION quota_month() RETURNS text LANGUAGE sql STABLE
RETURN to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM');

CREATE FUNCTION account_quota_key(id uuid, github_id bigint) RETURNS text LANGUAGE sql STABLE
RETURN 'account/' || coalesce(github_id::text, id::text) || '/' || quota_month();

CREATE FUNCTION quota_counter(counter text) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN json_build_object('key', counter, 'used', coalesce((SELECT used FROM quota_counters WHERE key = counter), 0));
END $$;

-- All that decides whether an agent may start a run, and who pays for it. What is the same for every agent is in a
-- subquery, which a statement evaluates once.
CREATE VIEW standings AS
SELECT a.id AS agent_id, a.host, a.repository, a.enterprise, a.repository_id, a.owner_id, a.public, a.generation,
    NOT a.enterprise AND EXISTS (
        SELECT FROM blocked_owners b WHERE b.owner_id = a.owner_id OR b.login = lower(split_part(a.repository, '/', 1))
    ) AS blocked,
    EXISTS (SELECT FROM pending_claims p WHERE p.agent_id = a.id) AS claim_pending,
    (SELECT json_build_object(
        'id', c.id, 'name', c.name, 'github_id', c.github_id, 'own_model', c.model_name IS NOT NULL,
        'runs_per_month', c.runs_per_month, 'runs_in_flight', c.runs_in_flight,
        'month', quota_counter(account_quota_key(c.id, c.github_id))
    ) FROM accounts c WHERE c.id = a.account_id) AS claimant,
    quota_counter('repository/' || coalesce(a.repository_id, 0)) AS repository_life,
    quota_counter('owner/' || coalesce(a.owner_id, 0) || '/' || (SELECT quota_month())) AS owner_month,
    (SELECT quota_counter('service/' || to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD'))) AS service_day
FROM agents a;

-- One pull request's history of runs. A commit range has a session to itself.
CREATE TABLE sessions (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    pull_number bigint,
    -- What the newest completed review hands to the next, and when that review was asked for.
    state_json text,
    state_requested_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (agent_id, pull_number)
);

-- Also the queue.
CREATE TABLE runs (
    id uuid PRIMARY KEY,
    agent_id uuid NOT NULL REFERENCES agents ON DELETE CASCADE,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    idempotency_hash bytea NOT NULL,
    -- The GitHub user who set off the workflow. Unknown for an API key's run.
    actor_id bigint,

    command text NOT NULL CHECK (command IN ('review', 'summary', 'dismiss')),
    title text NOT NULL,
    head_sha text NOT NULL,
    order_json text NOT NULL,

    account_id uuid REFERENCES accounts ON DELETE SET NULL,
    own_model boolean NOT NULL,
    -- The quota_counters that this run has a unit of. A refund empties it.
    charged text[] NOT NULL,
    -- Whether the model or the sandbox ran.
    worked boolean NOT NULL DEFAULT false,

    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'completed', 'failed', 'cancelled')),
    -- Whose turn this run takes, and how many of its account's runs may run at once.
    owner text NOT NULL,
    in_flight_limit integer,
    attempts integer NOT NULL DEFAULT 0,
    -- Goes up whenever the lease changes hands. Each write by a worker names it.
    fence integer NOT NULL DEFAULT 0,
    worker text,
    -- Stays set after a cancel, until the worker has said what the run used.
    lease_until timestamptz,
    token_required boolean NOT NULL DEFAULT false,
    -- On api_clock. Null for an API key's run, which nobody need poll.
    poll_deadline double precision,
    feed_seq integer NOT NULL DEFAULT 0,
    transcript_seq integer NOT NULL DEFAULT 0,

    cause text,
    message text,
    outcome text CHECK (outcome IN ('succeeded', 'skipped')),
    open_findings integer,
    result_json text,
    -- Totals over all attempts.
    model_requests integer NOT NULL DEFAULT 0,
    input_tokens bigint NOT NULL DEFAULT 0,
    cached_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    charged_tokens bigint NOT NULL DEFAULT 0,
    cost_usd double precision,

    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at timestamptz,
    finished_at timestamptz,
    UNIQUE (agent_id, idempotency_hash),
    CHECK ((finished_at IS NULL) = (status IN ('queued', 'running')))
) WITH (fillfactor = 90);
CREATE INDEX ON runs (agent_id, created_at DESC);
CREATE INDEX ON runs (session_id, created_at);
CREATE INDEX ON runs (account_id, created_at) WHERE account_id IS NOT NULL;
CREATE INDEX ON runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runs_queued ON runs (created_at) WHERE status = 'queued';
CREATE INDEX runs_leased ON runs (worker) WHERE worker IS NOT NULL;
CREATE INDEX runs_with_transcript ON runs (finished_at) WHERE finished_at IS NOT NULL AND transcript_seq > 0;

-- What the poll returns.
CREATE TABLE feed_events (
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq integer NOT NULL,
    event_json text NOT NULL,
    PRIMARY KEY (run_id, seq)
);

-- What the dashboard shows.
CREATE TABLE transcript_events (
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq integer NOT NULL,
    -- Tool calls are numbered afresh in each attempt, and each attempt has its own fence.
    fence integer NOT NULL,
    event_json text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, seq)
);

-- The ledger, which outlives the transcript.
CREATE TABLE model_requests (
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq integer NOT NULL,
    request_json text NOT NULL,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE owner_turns (
    owner text PRIMARY KEY,
    taken_at timestamptz NOT NULL
);

-- Seconds for which some API process has been up.
CREATE TABLE api_clock (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    seconds double precision NOT NULL,
    ticked_at timestamptz NOT NULL
);
INSERT INTO api_clock (seconds, ticked_at) VALUES (0, now());

-- Triggers send the notices, so that no statement can forget to.
CREATE FUNCTION announce_run() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    change text := CASE
        WHEN TG_OP = 'DELETE' THEN 'ended'
        WHEN NEW.status IS DISTINCT FROM OLD.status THEN
            CASE NEW.status WHEN 'queued' THEN 'queued' WHEN 'running' THEN 'leased' ELSE 'ended' END
        WHEN (NEW.feed_seq, NEW.token_required) <> (OLD.feed_seq, OLD.token_required) THEN 'feed'
        ELSE 'transcript'
    END;
BEGIN
    PERFORM pg_notify('plori', concat_ws(' ', change, coalesce(NEW.id, OLD.id), coalesce(NEW.agent_id, OLD.agent_id)));
    RETURN NULL;
END $$;

CREATE TRIGGER announce_new AFTER INSERT ON runs FOR EACH ROW EXECUTE FUNCTION announce_run();
CREATE TRIGGER announce_deleted AFTER DELETE ON runs FOR EACH ROW WHEN (OLD.finished_at IS NULL)
EXECUTE FUNCTION announce_run();
CREATE TRIGGER announce_changed AFTER UPDATE ON runs FOR EACH ROW
WHEN (
    (NEW.status, NEW.feed_seq, NEW.token_required, NEW.worker) IS DISTINCT FROM (OLD.status, OLD.feed_seq, OLD.token_required, OLD.worker)
    OR NEW.transcript_seq > OLD.transcript_seq
)
EXECUTE FUNCTION announce_run();

CREATE FUNCTION announce_disks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('plori', 'disks');
    RETURN NULL;
END $$;

CREATE TRIGGER announce_disks AFTER DELETE OR UPDATE OF disk_id ON agents FOR EACH ROW EXECUTE FUNCTION announce_disks();
