-- +goose Up

-- The functions here run with their caller's rights, and so read only schema audit.

CREATE INDEX ON statusfold.outputs (cluster, namespace, kind, name) WHERE role = 'state';
CREATE INDEX ON statusfold.outputs (cluster) WHERE role = 'incident';
CREATE INDEX ON statusfold.outputs (cluster, namespace, kind, name) WHERE role = 'cause';
CREATE INDEX ON statusfold.outputs (cluster, role) WHERE whole_id IS NULL AND role IN ('status', 'object', 'observed');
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

-- Edits that may lie behind a failure. In these functions a chain is a JSON list of
-- {group, kind, namespace, name}, with the root first. Their queries are lookups by key, which
-- cost less to run than to plan or compile again.

-- +goose StatementBegin
CREATE FUNCTION audit.object_at(of_cluster text, key jsonb, moment timestamptz) RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    -- The sum keeps the planner from walking the whole log in order.
    RETURN (SELECT known FROM audit.events WHERE cluster = of_cluster AND seq = (
        SELECT max(seq + 0) FROM audit.events
        WHERE (cluster, api_group, kind, namespace, name) = (of_cluster, coalesce(key ->> 'group', ''), key ->> 'kind', coalesce(key ->> 'namespace', ''), key ->> 'name')
            AND observed_at <= moment AND op = 'upsert' AND error IS NULL));
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.object_at IS 'The last good version of an object up to a time, even if it had been deleted by then.';

-- +goose StatementBegin
CREATE FUNCTION audit.related_objects(of_cluster text, chain jsonb, failed_at timestamptz, as_of timestamptz)
RETURNS TABLE (key jsonb, state_id uuid, in_chain boolean, owned boolean)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE walk (key, in_chain) AS (
        SELECT link, true FROM jsonb_array_elements(chain) link
        UNION
        SELECT next.key, next.in_chain
        FROM walk w
        CROSS JOIN LATERAL (
            SELECT k.output_id FROM audit.health_keys k
            WHERE (k.cluster, k.role, k.api_group, k.kind, k.namespace, k.name) =
                (of_cluster, 'state', coalesce(w.key ->> 'group', ''), w.key ->> 'kind', coalesce(w.key ->> 'namespace', ''), w.key ->> 'name') LIMIT 1) k
        -- What an object stopped depending on as it failed is as telling as what it depends on since.
        CROSS JOIN unnest(ARRAY[failed_at - interval '1 microsecond', as_of]) mark
        CROSS JOIN LATERAL (
            SELECT v.notes FROM audit.health_versions v WHERE v.output_id = k.output_id AND v.at <= mark AND NOT v.ended
            ORDER BY v.at DESC, v.seq DESC LIMIT 1) v
        CROSS JOIN LATERAL (
            SELECT owner, w.in_chain FROM jsonb_array_elements(v.notes -> 'owners') owner
            UNION ALL
            -- What a Service or a route above the root also leads to did not break the root.
            (SELECT used, false FROM jsonb_array_elements(v.notes -> 'uses') used
             WHERE w.key = chain -> 0 OR w.in_chain AND (w.key ->> 'kind' = 'Pod' OR w.key ->> 'group' IN ('apps', 'batch')) LIMIT 30)) next (key, in_chain))
    SELECT w.key, k.output_id, w.in_chain, coalesce((
        SELECT v.notes ? 'owners' FROM audit.health_versions v WHERE v.output_id = k.output_id AND v.at <= as_of AND NOT v.ended
        ORDER BY v.at DESC, v.seq DESC LIMIT 1), false)
    FROM (SELECT w.key, bool_or(w.in_chain) AS in_chain FROM walk w GROUP BY w.key) w
    LEFT JOIN LATERAL (
        SELECT k.output_id FROM audit.health_keys k
        WHERE (k.cluster, k.role, k.api_group, k.kind, k.namespace, k.name) =
            (of_cluster, 'state', coalesce(w.key ->> 'group', ''), w.key ->> 'kind', coalesce(w.key ->> 'namespace', ''), w.key ->> 'name') LIMIT 1) k ON true;
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.related_objects IS 'A chain''s objects and their owners (in_chain), and what its root and its workloads depend on.';

-- +goose StatementBegin
CREATE FUNCTION audit.last_good_start(of_cluster text, key jsonb, state_id uuid, failed_at timestamptz, proving interval) RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    good timestamptz;
    step record;
    later record;
BEGIN
    -- A Pod that is ready and soon crashes did not start well. One that an edit replaced did.
    SELECT at INTO good FROM (
        SELECT at, seq, health, lag(at, 1, failed_at) OVER (ORDER BY at DESC, seq DESC) AS ended_at
        FROM (SELECT at, seq, health FROM audit.health_versions WHERE output_id = state_id AND changed AND at < failed_at
              ORDER BY at DESC, seq DESC LIMIT 200) recent) s
    WHERE health = 'good' AND (ended_at - at >= proving OR EXISTS (
        SELECT FROM audit.changes c WHERE (c.cluster, c.kind, c.namespace, c.name) = (of_cluster, key ->> 'kind', coalesce(key ->> 'namespace', ''), key ->> 'name')
            AND c.at > s.at AND c.at <= s.ended_at OFFSET 0))
    ORDER BY at DESC, seq DESC LIMIT 1;
    IF good IS NULL OR key ->> 'group' IS DISTINCT FROM 'apps' THEN
        RETURN coalesce(good, '-infinity');
    END IF;
    -- A workload also turns healthy by scaling down, which starts no Pod: look for its count of ready ones rising.
    SELECT NULL::timestamptz AS at, -1 AS ready INTO later;
    FOR step IN SELECT seq, observed_at FROM audit.events
                WHERE (cluster, api_group, kind, namespace, name) = (of_cluster, 'apps', key ->> 'kind', key ->> 'namespace', key ->> 'name')
                    AND observed_at <= good AND error IS NULL ORDER BY seq + 0 DESC LIMIT 100 LOOP
        SELECT e.observed_at AS at, coalesce(substring(coalesce(s.status ->> 'readyReplicas', s.status ->> 'numberReady') FROM '^[0-9]{1,9}$')::integer, 0) AS ready
        INTO step FROM audit.events e, LATERAL (SELECT e.object -> 'status' AS status OFFSET 0) s WHERE e.cluster = of_cluster AND e.seq = step.seq;
        EXIT WHEN step.ready < later.ready;
        later := step;
    END LOOP;
    RETURN coalesce(later.at, good);
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.last_good_start IS 'When a workload last started a Pod well before a failure, or another object last turned healthy. It must have stayed so for the proving time.';

-- +goose StatementBegin
CREATE FUNCTION audit.related_changes(of_cluster text, chain jsonb, failed_at timestamptz, as_of timestamptz, since timestamptz, until timestamptz)
RETURNS SETOF audit.changes
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10 SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    root jsonb := chain -> 0;
    pod jsonb := CASE WHEN root ->> 'kind' = 'Pod' THEN audit.object_at(of_cluster, root, as_of) -> 'spec' END;
    related jsonb := (SELECT jsonb_agg(r) FROM audit.related_objects(of_cluster, chain, failed_at, as_of) r);
    namespaces text[] := ARRAY(SELECT DISTINCT link ->> 'namespace' FROM jsonb_array_elements(chain) link WHERE link ? 'namespace' AND root ->> 'kind' <> 'Node');
BEGIN
    IF since IS NULL THEN
        SELECT coalesce(max(start) FILTER (WHERE workload), min(start), '-infinity') INTO since FROM (
            SELECT r.key ->> 'group' IN ('apps', 'batch') AS workload, audit.last_good_start(of_cluster, r.key, r.state_id, failed_at,
                CASE WHEN root ->> 'kind' = 'Pod' THEN interval '10 minutes' ELSE interval '0' END) AS start
            FROM jsonb_to_recordset(related) r (key jsonb, state_id uuid, in_chain boolean, owned boolean)
            WHERE r.in_chain AND r.state_id IS NOT NULL AND (NOT r.owned OR r.key ->> 'kind' IN ('Deployment', 'StatefulSet', 'DaemonSet')) OFFSET 0) starts;
    END IF;
    RETURN QUERY
    WITH wanted (kind, namespace, name) AS (
        SELECT r.key ->> 'kind', coalesce(r.key ->> 'namespace', ''), r.key ->> 'name' FROM jsonb_to_recordset(related) r (key jsonb, owned boolean)
        WHERE NOT r.owned OR r.key ->> 'kind' NOT IN ('Pod', 'ReplicaSet')
        -- What is referred to and is no dependency, such as an optional ConfigMap.
        UNION SELECT coalesce(reference.kind, target ->> 'kind'), namespace, coalesce(target ->> 'name', target #>> '{}')
        FROM (SELECT r.key, audit.object_at(of_cluster, r.key, as_of) -> 'spec' AS spec
              FROM jsonb_to_recordset(related) r (key jsonb, in_chain boolean, owned boolean)
              WHERE r.in_chain AND (NOT r.owned OR r.key ->> 'kind' NOT IN ('Pod', 'ReplicaSet')) AND root ->> 'kind' <> 'Node'
                  AND coalesce(r.key ->> 'group', '') NOT IN ('networking.k8s.io', 'gateway.networking.k8s.io') OFFSET 0) r
        CROSS JOIN (VALUES ('ConfigMap', '$.**.configMap'::jsonpath), ('ConfigMap', '$.**.configMapRef'), ('ConfigMap', '$.**.configMapKeyRef'),
            ('Secret', '$.**.secretName'), ('Secret', '$.**.secretRef'), ('Secret', '$.**.secretKeyRef'), ('Secret', '$.**.imagePullSecrets[*]'),
            ('PriorityClass', '$.**.priorityClassName'), ('RuntimeClass', '$.**.runtimeClassName'), ('ServiceAccount', '$.**.serviceAccountName'),
            (NULL, '$.** ? (exists (@.kind) && exists (@.name))')) reference (kind, path)
        CROSS JOIN jsonb_path_query(r.spec, reference.path) target
        CROSS JOIN unnest(ARRAY[r.key ->> 'namespace', '']) namespace
        UNION SELECT 'Namespace', '', unnest(namespaces)
        UNION SELECT 'Node', '', pod ->> 'nodeName'
        UNION SELECT o.kind, o.namespace, o.name FROM audit.objects o
        WHERE o.cluster = of_cluster AND o.namespace = ANY (namespaces || CASE WHEN root ->> 'kind' <> 'Pod' AND root ->> 'group' IN ('apps', 'batch') THEN '' END)
            AND o.kind IN ('ResourceQuota', 'LimitRange', 'NetworkPolicy', 'ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'))
    SELECT c.* FROM wanted w CROSS JOIN LATERAL (
        SELECT * FROM audit.changes c WHERE (c.cluster, c.kind, c.namespace, c.name) = (of_cluster, w.kind, w.namespace, w.name)
            AND c.at > since AND coalesce(c.not_before, c.at) <= until AND c.at <= as_of AND (c.kind <> 'Node' OR c.action <> 'create')
        ORDER BY c.at DESC LIMIT 20) c;
    -- A Pod with no Node could use any that its selector allows, or did before the edit.
    IF NOT pod ? 'nodeName' THEN
        RETURN QUERY
        SELECT c.* FROM (
            SELECT * FROM audit.changes c WHERE (c.cluster, c.api_group, c.kind) = (of_cluster, '', 'Node') AND c.at > since AND c.at <= until
            ORDER BY c.at DESC LIMIT 100) c
        WHERE (SELECT coalesce(pod -> 'nodeSelector', '{}') <@ ANY (ARRAY[coalesce(e.object #> '{metadata,labels}', '{}'), e.previous #> '{metadata,labels}'])
               FROM audit.events e WHERE e.cluster = of_cluster AND e.seq = c.seq);
    END IF;
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.related_changes IS 'The edits in (since, until] to a chain, to what it refers to and to what governs it. A null since looks back to when such a Pod last started well.';

-- +goose StatementBegin
CREATE FUNCTION audit.names_change(message text, change audit.changes) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    said text := lower(message);
    paths text := regexp_replace(array_to_string(change.fields, '.'), '\[[^\]]*\]', '', 'g');
BEGIN
    -- The object, as in: exceeded quota: pods.
    IF change.api_group NOT IN ('apps', 'batch') AND strpos(said, lower(change.name)) > 0
        AND said ~ (CASE change.kind WHEN 'ResourceQuota' THEN 'quota' ELSE regexp_replace(lower(change.kind), '\W', '', 'g') END) THEN
        RETURN true;
    END IF;
    -- A field, by its name or by Kubernetes' word for its failure.
    IF EXISTS (SELECT FROM regexp_split_to_table(paths, '\.') field
               WHERE length(field) > 2 AND field !~ '^(spec|template|jobTemplate|metadata|(initC|c)ontainers|name|data|value|type|key|status)$'
                   AND strpos(replace(said, ' ', ''), regexp_replace(lower(field), 's$', '')) > 0)
        OR EXISTS (SELECT FROM (VALUES ('memory', 'oomkilled'), ('replicas|resources|hard', 'quota|insufficient'), ('selector|labels', 'noendpoints'),
                       ('tolerations', 'taint'), ('nodeSelector|labels', 'affinity'), ('command|args', 'starterror|runcontainererror|executable')) sign (field, word)
                   WHERE paths ~ sign.field AND said ~ sign.word) THEN
        RETURN true;
    END IF;
    -- A value that it set.
    RETURN change.action = 'update' AND EXISTS (
        SELECT FROM (SELECT object -> 'spec' AS after, previous -> 'spec' AS before FROM audit.events WHERE cluster = change.cluster AND seq = change.seq OFFSET 0) e
        CROSS JOIN LATERAL (
            SELECT jsonb_path_query(e.after, 'strict $.** ? (@.type() == "string")') #>> '{}'
            EXCEPT SELECT jsonb_path_query(e.before, 'strict $.** ? (@.type() == "string")') #>> '{}') new (value)
        WHERE length(new.value) > 3 AND strpos(message, new.value) > 0);
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.names_change IS 'Whether a message names an edit''s object, one of its fields, or a value that it set.';

-- +goose StatementBegin
CREATE FUNCTION audit.likeliest_changes(of_cluster text, chain jsonb, message text, failed_at timestamptz, as_of timestamptz) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000 SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- Each kind has a watch of its own, so an edit can be logged just after what it broke.
    RETURN ARRAY(
        SELECT c.seq FROM audit.related_changes(of_cluster, chain, failed_at, as_of, NULL, least(failed_at + interval '1 second', as_of)) c
        CROSS JOIN LATERAL (SELECT (c.kind, c.name) = (chain -> 0 ->> 'kind', chain -> 0 ->> 'name') AS of_root) root
        ORDER BY
            -- A new quota or policy changes the rules for what was there.
            c.action = 'create' AND c.kind !~ '^(ResourceQuota|LimitRange|NetworkPolicy|\w+WebhookConfiguration)$',
            coalesce(c.not_before, c.at) > failed_at,
            root.of_root AND c.action = 'delete' DESC,
            audit.names_change(message, c) DESC,
            -- These concern many Pods, of which only some fail.
            NOT root.of_root AND (c.kind IN ('Node', 'Namespace') OR c.action = 'create' AND c.kind ~ '^(ResourceQuota|LimitRange|NetworkPolicy|\w+WebhookConfiguration)$'),
            -- A restart or a scaling only brings an earlier edit to light.
            c.action = 'update' AND NOT EXISTS (SELECT FROM unnest(c.fields) field WHERE field !~ 'restartedAt|^spec\.replicas$'),
            c.at DESC, c.seq DESC
        LIMIT 10);
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.likeliest_changes IS 'The seqs of the edits that may lie behind a chain''s root, likeliest first. message is the root''s reason and message. An edit is what changed before, never a proven cause.';

CREATE VIEW audit.incident_versions AS
SELECT k.cluster, k.name AS id, b.started AS started_at, b.ended AS ended_at,
       coalesce(b.root ->> 'group', '') AS root_api_group, b.root ->> 'kind' AS root_kind,
       coalesce(b.root ->> 'namespace', '') AS root_namespace, b.root ->> 'name' AS root_name, b.reason, b.message,
       audit.likeliest_changes(k.cluster, c.chain, b.reason || ' ' || b.message, c.noticed_at, v.at) AS change_seqs,
       b."mergedInto" AS merged_into, b.opened AS opened_at, b.recovered AS recovered_at, coalesce(b.inherited, false) AS inherited,
       k.name || b.merged AS ids, c.chain, c.noticed_at, v.seq, v.at, k.output_id
FROM audit.health_keys k
-- As a plain join, it may be planned to decode every version of the cluster.
CROSS JOIN LATERAL (SELECT * FROM audit.health_versions v WHERE v.output_id = k.output_id OFFSET 0) v
CROSS JOIN jsonb_to_record(v.body) b (started timestamptz, opened timestamptz, recovered timestamptz, ended timestamptz, "mergedInto" text,
    merged text[], root jsonb, scope jsonb, reason text, message text, inherited boolean)
CROSS JOIN LATERAL (
    SELECT (SELECT min(f.at) FROM audit.health_versions f WHERE f.output_id = k.output_id) AS noticed_at,
           jsonb_build_array(b.root, b.scope) || (
               SELECT coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
                   'group', nullif(api_group, ''), 'kind', kind, 'namespace', nullif(namespace, ''), 'name', name))), '[]')
               FROM (SELECT * FROM audit.health_keys i WHERE i.role = 'impact' AND i.cluster = k.cluster AND i.part = ANY (k.name || b.merged)
                     ORDER BY i.kind IN ('Pod', 'ReplicaSet'), i.kind, i.namespace, i.name LIMIT 6) i) AS chain) c
WHERE k.role = 'incident' AND k.kind = 'Incident' AND b.opened IS NOT NULL;
COMMENT ON VIEW audit.incident_versions IS 'One row per stored version of an incident that has opened. ids has its own and those merged into it. change_seqs are the likeliest edits.';

CREATE VIEW audit.incidents AS
SELECT i.cluster, i.id, i.started_at, i.ended_at, i.root_api_group, i.root_kind, i.root_namespace, i.root_name, i.reason, i.message,
       i.change_seqs[1] AS change_seq,
       CASE WHEN i.merged_into IS NOT NULL THEN (
           WITH RECURSIVE merges (id, step) AS (
               SELECT i.merged_into, 1
               UNION ALL SELECT (SELECT max(n.merged_into) FROM audit.incident_versions n WHERE (n.cluster, n.id) = (i.cluster, m.id)), step + 1
               FROM merges m WHERE m.id IS NOT NULL AND step < 100)
           SELECT id FROM merges WHERE id IS NOT NULL ORDER BY step DESC LIMIT 1) END AS merged_into,
       i.opened_at, i.inherited, i.ids
FROM audit.incident_versions i
WHERE NOT EXISTS (SELECT FROM audit.health_versions n WHERE n.output_id = i.output_id AND (n.at, n.seq) > (i.at, i.seq) AND NOT n.ended OFFSET 0);
COMMENT ON VIEW audit.incidents IS 'One row per incident. ended_at is null while it is open. change_seq is the likeliest edit, in audit.changes. merged_into is the incident that went on in its place.';

CREATE VIEW audit.incident_objects AS
SELECT i.cluster, o.api_group, o.kind, o.namespace, o.name, i.id AS incident_id, lower(stretch) AS valid_from, upper(stretch) AS valid_to
FROM audit.incidents i
CROSS JOIN LATERAL (
    SELECT k.api_group, k.kind, k.namespace, k.name,
           range_agg(tstzrange(least(v.at, greatest(i.started_at, turned.at)), (
               SELECT min(n.at) FROM audit.health_versions n WHERE n.output_id = k.output_id AND n.ended AND (n.at, n.seq) > (v.at, v.seq)))) AS stretches
    FROM audit.health_keys k
    JOIN audit.health_versions v USING (output_id, cluster)
    -- An object can be degraded for a moment before its root is known.
    CROSS JOIN LATERAL (
        SELECT coalesce((
            SELECT (SELECT min(b.at) FROM audit.health_versions b WHERE b.output_id = s.output_id AND b.health = 'bad' AND b.at >= coalesce((
                SELECT max(g.at) FROM audit.health_versions g WHERE g.output_id = s.output_id AND g.at <= v.at AND g.health IS DISTINCT FROM 'bad'), '-infinity'))
            FROM audit.health_keys s WHERE (s.cluster, s.role, s.api_group, s.kind, s.namespace, s.name) = (k.cluster, 'state', k.api_group, k.kind, k.namespace, k.name)),
            v.at) AS at) turned
    WHERE k.role = 'impact' AND k.cluster = i.cluster AND k.part = ANY (i.ids) AND v.changed AND NOT v.ended
    GROUP BY k.api_group, k.kind, k.namespace, k.name) o
CROSS JOIN unnest(o.stretches) stretch
WHERE i.merged_into IS NULL;
COMMENT ON VIEW audit.incident_objects IS 'One row per stretch when an incident degraded an object. After a merge, incident_id is the survivor''s.';
