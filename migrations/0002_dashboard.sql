-- One for each signed-in browser. The hash is of its cookie.
CREATE TABLE browser_sessions (
    hash bytea PRIMARY KEY,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON browser_sessions (account_id);
CREATE INDEX ON browser_sessions (expires_at);

-- Made by the operator. Each signs one browser in.
CREATE TABLE login_links (
    hash bytea PRIMARY KEY,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- The repositories whose transcripts and memory an account may see. An Enterprise Server numbers its users
-- by itself, so an owner's id there says nothing about an account here.
CREATE FUNCTION agents_open_to(account uuid, github_user bigint) RETURNS SETOF uuid LANGUAGE sql STABLE AS $$
    SELECT id FROM agents WHERE account_id = account
    UNION SELECT id FROM agents WHERE owner_id = github_user AND NOT enterprise
    UNION SELECT agent_id FROM members WHERE github_id = github_user
$$;
