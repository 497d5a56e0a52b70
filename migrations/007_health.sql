-- +goose Up

-- The functions here run with their caller's rights, and so read only schema audit.

CREATE INDEX ON statusfold.outputs (cluster, namespace, kind) WHERE role = 'state';
CREATE INDEX ON statusfold.outputs (cluster) WHERE role = 'incident';
CREATE INDEX ON statusfold.outputs (part) WHERE role = 'impact';
CREATE INDEX ON statusfold.subjects (cluster, kind, namespace)
    WHERE kind IN ('ResourceQuota', 'LimitRange', 'NetworkPolicy', 'ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration');
CREATE INDEX ON statusfold.log (cluster, seq) WHERE error IS NOT NULL;

CREATE VIEW audit.kind_states AS
SELECT s.cluster, s.api_group, s.kind,
       (SELECT l.content::jsonb -> 'kind' FROM statusfold.log l WHERE l.cluster = s.cluster AND l.seq = s.seq) AS state
FROM statusfold.live_subjects s WHERE s.role = 'kind';
COMMENT ON VIEW audit.kind_states IS 'One row per row of audit.kinds, with all that its last control record says.';

CREATE VIEW audit.current_contents AS
SELECT s.cluster, s.api_group, s.kind, s.namespace, s.name, s.invalid,
       (SELECT l.uid FROM statusfold.log l WHERE l.cluster = s.cluster AND l.seq = s.seq) AS uid,
       (SELECT l.content::jsonb FROM statusfold.log l WHERE l.cluster = s.cluster AND l.seq = coalesce(s.last_good, s.seq)) AS object
FROM statusfold.live_subjects s WHERE s.role = 'object';
COMMENT ON VIEW audit.current_contents IS 'One row per row of audit.current_objects, with the trimmed object that is in force.';

CREATE VIEW audit.health_keys AS
SELECT id AS output_id, cluster, api_group, kind, namespace, name, role, part
FROM statusfold.outputs WHERE whole_id IS NULL AND role IN ('state', 'cause', 'incident', 'impact');
COMMENT ON VIEW audit.health_keys IS 'One row per state, cause, incident or impact that was ever stored. An incident''s name, and an impact''s part, is the incident''s id.';

CREATE VIEW audit.health_versions AS
SELECT v.output_id, v.cluster, v.seq, v.at, v.cause_seq, v.changed, v.body_hash IS NULL AS ended, v.health,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = v.body_hash AND cluster = v.cluster) AS body,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = v.notes_hash AND cluster = v.cluster) AS notes
FROM statusfold.versions v WHERE v.of_health;
COMMENT ON VIEW audit.health_versions IS 'Every stored version of a row of audit.health_keys. changed is false where the body stayed the same.';

CREATE VIEW audit.health_now AS
SELECT o.id AS output_id, o.cluster, o.api_group, o.kind, o.namespace, o.name, o.role, o.part,
       o.seq, o.changed_at, o.changed_cause AS cause_seq, o.health,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = o.body_hash AND cluster = o.cluster) AS body,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = o.notes_hash AND cluster = o.cluster) AS notes
FROM statusfold.live_outputs o WHERE o.whole_id IS NULL AND o.role IN ('state', 'cause', 'incident', 'impact');
COMMENT ON VIEW audit.health_now IS 'The rows of audit.health_keys that are in force, each with its last version. It costs only what exists now.';

-- +goose StatementBegin
CREATE FUNCTION audit.health_then(timestamptz) RETURNS SETOF audit.health_now
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT k.*, v.seq, coalesce(c.at, v.at), c.cause_seq, v.health, v.body, v.notes
    FROM audit.health_keys k
    CROSS JOIN LATERAL (
        SELECT * FROM audit.health_versions v WHERE v.output_id = k.output_id AND v.at <= $1 ORDER BY v.at DESC, v.seq DESC LIMIT 1) v
    LEFT JOIN LATERAL (
        SELECT c.at, c.cause_seq FROM audit.health_versions c WHERE c.output_id = k.output_id AND c.changed AND (c.at, c.seq) <= (v.at, v.seq)
        ORDER BY c.at DESC, c.seq DESC LIMIT 1) c ON true
    WHERE NOT v.ended
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.health_then IS 'What audit.health_now held at a time.';

CREATE VIEW audit.health AS
SELECT k.cluster, k.api_group, k.kind, k.namespace, k.name, v.body ->> 'state' AS state, v.body ->> 'reason' AS reason,
       (SELECT coalesce(m.notes ->> 'message', '') FROM audit.health_versions m
        WHERE m.output_id = k.output_id AND (m.at, m.seq) < (coalesce(n.at, 'infinity'), n.seq) ORDER BY m.at DESC, m.seq DESC LIMIT 1) AS message,
       (v.body -> 'available')::boolean AS available, v.at AS valid_from, n.at AS valid_to, v.cause_seq, v.seq
FROM audit.health_keys k
JOIN audit.health_versions v USING (output_id, cluster)
LEFT JOIN LATERAL (
    SELECT n.at, n.seq FROM audit.health_versions n WHERE n.output_id = k.output_id AND n.changed AND (n.at, n.seq) > (v.at, v.seq)
    ORDER BY n.at, n.seq LIMIT 1) n ON true
WHERE k.role = 'state' AND v.changed AND NOT v.ended;
COMMENT ON VIEW audit.health IS 'One row per stretch when an object kept its state, reason and availability. message is the stretch''s last. available is null but for workloads, Services and routes.';

-- +goose StatementBegin
CREATE FUNCTION audit.health_at(timestamptz) RETURNS SETOF audit.health
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT cluster, api_group, kind, namespace, name, body ->> 'state', body ->> 'reason', coalesce(notes ->> 'message', ''),
           (body -> 'available')::boolean, changed_at,
           (SELECT min(n.at) FROM audit.health_versions n WHERE n.output_id = s.output_id AND n.changed AND n.at > $1), cause_seq,
           (SELECT c.seq FROM audit.health_versions c WHERE c.output_id = s.output_id AND c.changed AND c.at <= $1 ORDER BY c.at DESC, c.seq DESC LIMIT 1)
    FROM audit.health_then($1) s WHERE role = 'state'
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.health_at IS 'The rows of audit.health that were valid at a time, each with the message of that time.';
