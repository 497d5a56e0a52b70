-- +goose Up

-- Schema statusfold is private. The log and all that is folded from it are only
-- ever appended to: a row's end is the next row's start. Ids are hashes made in
-- Go, so a batch needs no lookups. Documents are json, not jsonb, so that they
-- come back byte for byte and can be checked against their hash.
CREATE SCHEMA statusfold;

CREATE TABLE statusfold.clusters (
    cluster       text PRIMARY KEY,
    uid           text NOT NULL DEFAULT '',      -- of kube-system; '' until a watcher is heard
    seq           bigint NOT NULL DEFAULT 0,     -- the log's last record
    checkpoint    json NOT NULL DEFAULT '{}',    -- the aggregator's place in the watcher's messages
    watermark     timestamptz,
    started_at    timestamptz,                   -- the time of the log's first record
    retained_from timestamptz,                   -- history is whole from here; null until retention has run
    retained_seq  bigint NOT NULL DEFAULT 0,     -- the last record up to retained_from
    settings      json NOT NULL DEFAULT '{}',
    current       text[] NOT NULL DEFAULT '{}',  -- projections whose outputs reflect the whole log
    unknown_kinds json NOT NULL DEFAULT '[]',
    revision      bigint NOT NULL DEFAULT 0,     -- raised when stored versions are rewritten
    commits       bigint NOT NULL DEFAULT 0,     -- tells a restored backup from the live row
    lease_token   text NOT NULL DEFAULT '',
    lease_holder  text NOT NULL DEFAULT '',
    lease_until   timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE TABLE statusfold.aggregators (
    id      text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- What records are about: an object, a kind, the settings or the versions.
CREATE TABLE statusfold.subjects (
    id        uuid PRIMARY KEY,
    cluster   text NOT NULL,
    role      text NOT NULL,
    api_group text NOT NULL,
    kind      text NOT NULL,
    namespace text NOT NULL,
    name      text NOT NULL
);
CREATE INDEX ON statusfold.subjects (cluster, role);
CREATE INDEX ON statusfold.subjects (name, kind);

CREATE TABLE statusfold.log (
    seq              bigint NOT NULL,
    at               timestamptz NOT NULL,
    generation       bigint NOT NULL,
    last_good        bigint,                     -- the version that stays in force despite error
    subject_id       uuid NOT NULL,
    cluster          text NOT NULL,
    op               text NOT NULL,
    version          text NOT NULL,
    uid              text NOT NULL,
    actor            text,
    resource_version text NOT NULL,
    error            text,
    content          json,                       -- the trimmed object, or the control record
    PRIMARY KEY (cluster, seq)
);
CREATE INDEX ON statusfold.log (subject_id, seq);
CREATE INDEX ON statusfold.log USING brin (at);

CREATE TABLE statusfold.outputs (
    id         uuid PRIMARY KEY,
    whole_id   uuid,                             -- for a part, its output
    cluster    text NOT NULL,
    projection text NOT NULL,
    role       text NOT NULL,
    api_group  text NOT NULL,
    kind       text NOT NULL,
    namespace  text NOT NULL,
    name       text NOT NULL,
    part       text NOT NULL
);
CREATE INDEX ON statusfold.outputs (cluster);
CREATE INDEX ON statusfold.outputs (name, kind) WHERE whole_id IS NULL;
CREATE INDEX ON statusfold.outputs (whole_id) WHERE whole_id IS NOT NULL;

CREATE TABLE statusfold.versions (
    seq        bigint NOT NULL,
    at         timestamptz NOT NULL,
    cause_seq  bigint,
    generation bigint NOT NULL,
    output_id  uuid NOT NULL,
    body_hash  uuid,                             -- null where the output ends
    notes_hash uuid,
    changed    boolean NOT NULL,                 -- false if only notes or generation differ
    cluster    text NOT NULL,
    uid        text NOT NULL,
    health     text,
    reads      bigint[],                         -- seqs of the events that the fold read
    evidence   json,
    PRIMARY KEY (output_id, at, seq)             -- at never falls as seq rises
);
CREATE INDEX ON statusfold.versions (cluster, seq);

CREATE TABLE statusfold.documents (
    hash     uuid NOT NULL,                      -- the first half of the document's SHA-256
    cluster  text NOT NULL,
    document json NOT NULL,
    PRIMARY KEY (hash, cluster)
);

CREATE TABLE statusfold.transitions (
    seq             bigint NOT NULL,
    at              timestamptz NOT NULL,
    cause_seq       bigint,
    output_id       uuid NOT NULL,
    position        integer NOT NULL,
    newly_unhealthy boolean NOT NULL,
    cluster         text NOT NULL,
    type            text NOT NULL,
    from_status     text,
    to_status       text,
    reason          text NOT NULL,
    message         text NOT NULL,
    health          text NOT NULL,
    PRIMARY KEY (cluster, seq, position)
);
CREATE INDEX ON statusfold.transitions (output_id, at, seq, position);
CREATE INDEX ON statusfold.transitions USING brin (at);

-- The last transition that NATS is known to have.
CREATE TABLE statusfold.announcements (
    cluster  text PRIMARY KEY,
    seq      bigint NOT NULL,
    position integer NOT NULL
);

CREATE TABLE statusfold.gaps (
    cluster    text NOT NULL,
    api_group  text NOT NULL,
    kind       text NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at   timestamptz,
    reason     text NOT NULL
);
CREATE UNIQUE INDEX ON statusfold.gaps (cluster, api_group, kind) WHERE ended_at IS NULL;
CREATE INDEX ON statusfold.gaps (cluster, ended_at);

-- Messages that could not enter the log. The key makes a redelivery change nothing.
CREATE TABLE statusfold.refusals (
    cluster text NOT NULL,
    at      timestamptz NOT NULL,
    hash    uuid NOT NULL,
    error   text NOT NULL,
    excerpt text NOT NULL,
    PRIMARY KEY (cluster, at, hash)
);

-- The rest is written by writers.

CREATE TABLE statusfold.writers (
    cluster text PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    writing text[] NOT NULL
);

CREATE TABLE statusfold.sync (
    output_id     uuid NOT NULL,
    cluster       text NOT NULL,
    projection    text NOT NULL,
    role          text NOT NULL,
    api_group     text NOT NULL,
    kind          text NOT NULL,
    namespace     text NOT NULL,
    name          text NOT NULL,
    seq           bigint NOT NULL,               -- the version that was compared
    state         text NOT NULL,
    detail        text NOT NULL,
    written_types json NOT NULL,                 -- conditions to remove once no output has them
    PRIMARY KEY (output_id, cluster)
);

CREATE TABLE statusfold.drift (
    output_id  uuid NOT NULL,
    cluster    text NOT NULL,
    projection text NOT NULL,
    api_group  text NOT NULL,
    kind       text NOT NULL,
    namespace  text NOT NULL,
    name       text NOT NULL,
    live       json,                             -- null if the object is missing
    since      timestamptz NOT NULL,             -- the start of this unbroken run of rows
    valid_from timestamptz NOT NULL,
    valid_to   timestamptz
);
CREATE UNIQUE INDEX ON statusfold.drift (output_id, cluster) WHERE valid_to IS NULL;
CREATE INDEX ON statusfold.drift (name, kind, valid_from);

CREATE TABLE statusfold.writes (
    at        timestamptz NOT NULL,
    cluster   text NOT NULL,
    api_group text NOT NULL,
    kind      text NOT NULL,
    namespace text NOT NULL,
    name      text NOT NULL,
    verb      text NOT NULL,
    outcome   text NOT NULL,
    error     text
);
CREATE INDEX ON statusfold.writes (name, kind, at);
CREATE INDEX ON statusfold.writes USING brin (at);
