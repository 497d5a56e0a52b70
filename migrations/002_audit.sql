-- +goose Up

-- Schema audit is the public interface. Ends and bodies are subqueries, not
-- windows or joins, so that they cost nothing for rows that a query leaves out.
CREATE SCHEMA audit;

CREATE VIEW audit.events AS
SELECT l.cluster, s.api_group, s.kind, s.namespace, s.name, l.seq, l.at AS observed_at, l.uid, l.op, l.actor,
       l.content::jsonb AS object, l.error, l.resource_version,
       (SELECT p.seq FROM statusfold.log p WHERE p.subject_id = l.subject_id AND p.seq < l.seq ORDER BY p.seq DESC LIMIT 1) AS previous_seq
FROM statusfold.log l
JOIN statusfold.subjects s ON s.id = l.subject_id AND s.cluster = l.cluster
WHERE s.role = 'object';
COMMENT ON VIEW audit.events IS 'One row per observed change. object is the trimmed new state. With an error, the last good version stayed in force. previous_seq is the same object''s event before it.';

CREATE VIEW audit.outputs AS
SELECT id AS output_id, cluster, api_group, kind, namespace, name, projection, role
FROM statusfold.outputs
WHERE whole_id IS NULL AND role <> 'hold';
COMMENT ON VIEW audit.outputs IS 'One row per target that a projection has ever had an output for. role is status, object (generated whole) or observed.';

CREATE VIEW audit.output_versions AS
SELECT v.output_id, v.cluster, v.seq, v.at AS valid_from,
       (SELECT n.at FROM statusfold.versions n
        WHERE n.output_id = v.output_id AND (n.at, n.seq) > (v.at, v.seq) AND n.changed
        ORDER BY n.at, n.seq LIMIT 1) AS valid_to,
       v.cause_seq, v.changed, v.body_hash IS NULL AS ended, v.uid, v.generation, v.health,
       (SELECT CASE
                   WHEN o.role = 'object' THEN jsonb_set(b.document::jsonb, '{metadata}', b.document::jsonb -> 'metadata'
                       || jsonb_strip_nulls(jsonb_build_object('name', o.name, 'namespace', nullif(o.namespace, ''))))
                   WHEN parts.list IS NULL THEN b.document::jsonb
                   ELSE jsonb_set(b.document::jsonb, ARRAY['status', parts.field], parts.list)
               END
        FROM statusfold.documents b
        JOIN statusfold.outputs o ON o.id = v.output_id
        LEFT JOIN LATERAL (
            SELECT n.document ->> 'partsField' AS field,
                   (SELECT jsonb_agg((SELECT d.document::jsonb FROM statusfold.documents d
                                      WHERE d.hash = pv.body_hash AND d.cluster = v.cluster) ORDER BY p.part COLLATE "C")
                    FROM statusfold.outputs p
                    CROSS JOIN LATERAL (
                        SELECT pv.body_hash FROM statusfold.versions pv
                        WHERE pv.output_id = p.id AND (pv.at, pv.seq) <= (v.at, v.seq)
                        ORDER BY pv.at DESC, pv.seq DESC LIMIT 1) pv
                    WHERE p.whole_id = v.output_id AND pv.body_hash IS NOT NULL) AS list
            FROM statusfold.documents n
            WHERE n.hash = v.notes_hash AND n.cluster = v.cluster AND n.document ->> 'partsField' IS NOT NULL
            LIMIT 1) parts ON true
        WHERE b.hash = v.body_hash AND b.cluster = v.cluster) AS body,
       (SELECT b.document::jsonb FROM statusfold.documents b WHERE b.hash = v.body_hash AND b.cluster = v.cluster) AS own_body,
       (SELECT n.document::jsonb FROM statusfold.documents n WHERE n.hash = v.notes_hash AND n.cluster = v.cluster) AS notes,
       v.reads, v.evidence::jsonb
FROM statusfold.versions v;
COMMENT ON VIEW audit.output_versions IS 'Every stored version of an output or a part, with its notes and evidence. changed is false where the body stayed the same, and valid_to is the body''s next change. own_body leaves out the parts.';

CREATE VIEW audit.status_history AS
SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.projection, v.body, v.valid_from, v.valid_to, v.cause_seq, v.seq
FROM audit.outputs o
JOIN audit.output_versions v USING (output_id, cluster)
WHERE v.changed AND NOT v.ended;
COMMENT ON VIEW audit.status_history IS 'One row per version of an output, valid over [valid_from, valid_to); ties order by seq. It is what statusfold computed: the cluster held the same except where audit.drift or audit.gaps says otherwise.';

CREATE VIEW audit.current_status AS
SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.projection, v.body,
       change.valid_from AS changed_at, change.cause_seq,
       CASE WHEN o.role = 'observed' THEN 'synced' ELSE coalesce(s.state, 'pending') END AS sync,
       nullif(s.detail, '') AS sync_detail, v.health, v.notes -> 'conditions' AS conditions
FROM audit.outputs o
CROSS JOIN LATERAL (
    SELECT * FROM audit.output_versions v WHERE v.output_id = o.output_id
    ORDER BY v.valid_from DESC, v.seq DESC LIMIT 1) v
LEFT JOIN LATERAL (
    SELECT c.valid_from, c.cause_seq FROM audit.output_versions c WHERE c.output_id = o.output_id AND c.changed
    ORDER BY c.valid_from DESC, c.seq DESC LIMIT 1) change ON true
LEFT JOIN statusfold.sync s ON s.output_id = o.output_id AND s.cluster = o.cluster AND s.seq = v.seq
WHERE NOT v.ended;
COMMENT ON VIEW audit.current_status IS 'One row per output, now. sync is pending, synced, drifted (differs, in shadow mode), contested or failed.';

CREATE VIEW audit.output_transitions AS
SELECT t.cluster, o.api_group, o.kind, o.namespace, o.name, t.type, t.from_status, t.to_status, t.reason, t.message,
       t.health, t.newly_unhealthy, t.at, t.cause_seq, t.seq, t.position, t.output_id
FROM statusfold.transitions t
JOIN statusfold.outputs o ON o.id = t.output_id
WHERE o.whole_id IS NULL;
COMMENT ON VIEW audit.output_transitions IS 'audit.transitions, with the output_id that joins to audit.outputs.';

CREATE VIEW audit.transitions AS
SELECT cluster, api_group, kind, namespace, name, type, from_status, to_status, reason, message,
       health, newly_unhealthy, at, cause_seq, seq, position
FROM audit.output_transitions;
COMMENT ON VIEW audit.transitions IS 'One row per change of a condition''s status. health is good, bad, unknown or removed. Within a cluster they order by seq and position.';

CREATE VIEW audit.writes AS
SELECT cluster, api_group, kind, namespace, name, at, verb, outcome, error FROM statusfold.writes;
COMMENT ON VIEW audit.writes IS 'One row per write to Kubernetes. verb is create, update, update-status or delete; outcome is ok, conflict or error.';

CREATE VIEW audit.drift AS
SELECT cluster, api_group, kind, namespace, name, projection, live::jsonb, valid_from, valid_to, since, output_id FROM statusfold.drift;
COMMENT ON VIEW audit.drift IS 'One row per stretch when a target differed from its output. live is our part of what it held, or null if it was missing. since is the start of an unbroken run of rows.';

CREATE VIEW audit.clusters AS
SELECT c.cluster, c.watermark,
       ARRAY(SELECT k ->> 'kind' FROM json_array_elements(c.unknown_kinds) k) AS unknown_kinds,
       w.seen_at AS writer_seen_at, c.unknown_kinds::jsonb AS unknown_reasons, c.started_at, c.seq,
       c.settings::jsonb, c.current AS current_projections, w.writing AS written_projections, c.retained_from
FROM statusfold.clusters c
LEFT JOIN statusfold.writers w USING (cluster);
COMMENT ON VIEW audit.clusters IS 'One row per cluster. Everything that its watcher sent up to the watermark is folded. History before retained_from has been deleted.';

CREATE VIEW audit.gaps AS
SELECT cluster, api_group, kind, started_at, ended_at, reason FROM statusfold.gaps;
COMMENT ON VIEW audit.gaps IS 'One row per stretch when changes to a kind may have been missed. ended_at is null while it lasts.';

CREATE VIEW audit.refused_messages AS
SELECT cluster, at, error, excerpt FROM statusfold.refusals;
COMMENT ON VIEW audit.refused_messages IS 'One row per message that could not enter the log: a malformed one, or the first of a watcher in another cluster of the same name.';
