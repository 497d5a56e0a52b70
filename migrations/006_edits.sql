-- +goose Up

-- Rows from before this migration have none of these, and so show no edit.
ALTER TABLE statusfold.log
    ADD COLUMN restates        bigint,      -- the event that this row says again, with other fields or digests
    ADD COLUMN edit            text,        -- create, update or delete, if somebody changed what is wanted
    ADD COLUMN edit_fields     text[],
    ADD COLUMN edit_not_before timestamptz, -- where a snapshot found the edit
    ADD COLUMN edit_group      text,        -- an edit repeats its subject, so that one index finds and orders it
    ADD COLUMN edit_kind       text,
    ADD COLUMN edit_namespace  text,
    ADD COLUMN edit_name       text;
CREATE INDEX ON statusfold.log (subject_id, restates, seq) WHERE restates IS NOT NULL;
CREATE INDEX ON statusfold.log (edit_name, edit_namespace, edit_kind, at) WHERE edit IS NOT NULL;
CREATE INDEX ON statusfold.log (at, cluster, seq) WHERE edit IS NOT NULL;
CREATE INDEX ON statusfold.log (edit_namespace, at) WHERE edit IS NOT NULL;

CREATE OR REPLACE VIEW audit.current_objects AS
SELECT s.cluster, s.api_group, s.kind, s.namespace, s.name,
       coalesce((SELECT r.restates FROM statusfold.log r WHERE r.subject_id = s.id AND r.seq = s.seq AND r.restates IS NOT NULL), s.seq) AS seq, s.invalid,
       coalesce((SELECT r.restates FROM statusfold.log r WHERE r.subject_id = s.id AND r.seq = s.last_good AND r.restates IS NOT NULL), s.last_good) AS last_good_seq
FROM statusfold.live_subjects s WHERE s.role = 'object';

CREATE VIEW audit.changes AS
SELECT cluster, edit_group AS api_group, edit_kind AS kind, edit_namespace AS namespace, edit_name AS name, seq, at,
       CASE WHEN edit = 'delete' THEN 'delete' ELSE 'upsert' END AS op, actor, NULL::text AS "user",
       coalesce(edit_fields, '{}') AS fields, edit AS action, edit_not_before AS not_before, uid
FROM statusfold.log WHERE edit IS NOT NULL;
COMMENT ON VIEW audit.changes IS 'One row per edit: somebody changed a spec, data or labels, or created or deleted an object. action is create, update or delete. An edit that was found after a gap was made between not_before and at.';

CREATE VIEW audit.unobserved_kinds AS
SELECT s.cluster, s.api_group, s.kind, k.state ->> 'reason' AS reason
FROM statusfold.live_subjects s
CROSS JOIN LATERAL (SELECT l.content::jsonb -> 'kind' AS state FROM statusfold.log l WHERE l.cluster = s.cluster AND l.seq = s.seq LIMIT 1) k
WHERE s.role = 'kind' AND k.state @> '{"unobserved": true}';
COMMENT ON VIEW audit.unobserved_kinds IS 'One row per kind that is to be observed, and that RBAC forbids. reason has the rule that would allow it.';
