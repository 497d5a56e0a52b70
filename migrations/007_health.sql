-- +goose Up

-- Nobody but the owner may name what is in this schema. Readers reach it through schema audit.
CREATE SCHEMA statusfold_scoped;

CREATE INDEX ON statusfold.outputs (cluster, namespace, kind, name) WHERE role = 'state';
CREATE INDEX ON statusfold.outputs (cluster) WHERE role = 'incident';
CREATE INDEX ON statusfold.outputs (cluster, namespace, kind, name) WHERE role = 'cause';
CREATE INDEX ON statusfold.outputs (cluster, role) WHERE whole_id IS NULL AND role IN ('status', 'object', 'observed');
CREATE INDEX ON statusfold.outputs (part) WHERE role = 'impact';
-- The kinds that are left out come and go by the million.
CREATE INDEX ON statusfold.subjects (cluster, kind, namespace) WHERE kind NOT IN ('Pod', 'ReplicaSet', 'EndpointSlice', 'Event');
CREATE INDEX ON statusfold.outputs (cluster, kind) WHERE role = 'state' AND kind NOT IN ('Pod', 'ReplicaSet');
CREATE INDEX ON statusfold.log USING gin (((content #> '{metadata,labels}')::jsonb) jsonb_path_ops) WITH (gin_pending_list_limit = 512)
    WHERE content::text LIKE '%"labels"%';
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

CREATE VIEW audit.labels AS
SELECT s.cluster, s.api_group, s.kind, s.namespace, s.name, coalesce(l.restates, l.seq) AS seq, (l.content #> '{metadata,labels}')::jsonb AS labels
FROM statusfold.log l JOIN statusfold.subjects s ON s.id = l.subject_id WHERE s.role = 'object' AND l.content::text LIKE '%"labels"%';
COMMENT ON VIEW audit.labels IS 'The labels that each event left its object with, if any. An index finds those that contain a label: labels @> ''{"app": "web"}''.';

CREATE VIEW audit.health_keys AS
SELECT id AS output_id, cluster, api_group, kind, namespace, name, role, part
FROM statusfold.outputs WHERE whole_id IS NULL AND role IN ('state', 'cause', 'incident', 'impact');
COMMENT ON VIEW audit.health_keys IS 'One row per state, cause, incident or impact that was ever stored. An incident''s name, and an impact''s part, is the incident''s id.';

-- These two stand apart from their audit views so that a reader's scope is tested once, and not again in each subquery.
CREATE VIEW statusfold.all_health_versions AS
SELECT v.output_id, v.cluster, v.seq, v.at, v.cause_seq, v.changed, v.body_hash IS NULL AS ended, v.health,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = v.body_hash AND cluster = v.cluster) AS body,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = v.notes_hash AND cluster = v.cluster) AS notes
FROM statusfold.versions v WHERE nullif(v.of_health, false) IS NOT NULL;

CREATE VIEW audit.health_versions AS SELECT * FROM statusfold.all_health_versions;
COMMENT ON VIEW audit.health_versions IS 'Every stored version of a row of audit.health_keys. changed is false where the body stayed the same.';

CREATE VIEW statusfold.all_health_now AS
SELECT o.id AS output_id, o.cluster, o.api_group, o.kind, o.namespace, o.name, o.role, o.part,
       o.seq, o.changed_at, o.changed_cause AS cause_seq, o.health,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = o.body_hash AND cluster = o.cluster) AS body,
       (SELECT document::jsonb FROM statusfold.documents WHERE hash = o.notes_hash AND cluster = o.cluster) AS notes
FROM statusfold.live_outputs o WHERE o.whole_id IS NULL AND o.role IN ('state', 'cause', 'incident', 'impact');

CREATE VIEW audit.health_now AS SELECT * FROM statusfold.all_health_now;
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

-- Edits that may lie behind a failure. In these functions a key is {group, kind, namespace, name}, and a chain is a
-- JSON list of keys, with the root first. They read the tables, and test the reader's scope themselves: through the views
-- they would take longer to plan than a whole answer may. For the same reason, each lookup has one plan for all its uses.

-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.subject_of(scope text[], of_cluster text, key jsonb) RETURNS uuid LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF scope IS NOT NULL AND NOT statusfold.sees(scope, of_cluster, coalesce(key ->> 'namespace', '')) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT id FROM statusfold.subjects WHERE (cluster, role, api_group, kind, namespace, name) =
        (of_cluster, 'object', coalesce(key ->> 'group', ''), key ->> 'kind', coalesce(key ->> 'namespace', ''), key ->> 'name'));
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.state_of(scope text[], of_cluster text, key jsonb) RETURNS uuid LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF scope IS NOT NULL AND NOT statusfold.sees(scope, of_cluster, coalesce(key ->> 'namespace', '')) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT id FROM statusfold.outputs WHERE (cluster, role, api_group, kind, namespace, name) =
        (of_cluster, 'state', coalesce(key ->> 'group', ''), key ->> 'kind', coalesce(key ->> 'namespace', ''), key ->> 'name'));
END $$;
-- +goose StatementEnd

-- A state's last notes up to a time, even if its object had been deleted by then.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.notes_at(state_id uuid, moment timestamptz) RETURNS jsonb LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT (SELECT document FROM statusfold.documents WHERE hash = v.notes_hash AND cluster = v.cluster)
            FROM statusfold.versions v WHERE output_id = state_id AND at <= moment AND body_hash IS NOT NULL ORDER BY at DESC, seq DESC LIMIT 1);
END $$;
-- +goose StatementEnd

-- An object's last good spec, likewise.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.spec_at(subject uuid, moment timestamptz) RETURNS jsonb LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT coalesce((SELECT content FROM statusfold.log WHERE subject_id = subject AND restates = l.seq ORDER BY seq DESC LIMIT 1), content) -> 'spec'
            FROM statusfold.log l WHERE subject_id = subject AND at <= moment AND op = 'upsert' AND error IS NULL AND restates IS NULL ORDER BY seq DESC LIMIT 1);
END $$;
-- +goose StatementEnd

-- An object's newest edits that may lie in (since, until], of those known at as_of.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.edits_of(of_cluster text, of_kind text, of_namespace text, of_name text, since timestamptz, until timestamptz, as_of timestamptz)
RETURNS SETOF audit.changes LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 2 AS $$
BEGIN
    -- The sums keep the planner from an index that has every object's edits by time.
    RETURN QUERY SELECT * FROM statusfold.all_edits c WHERE (c.cluster, c.kind, c.namespace, c.name) = (of_cluster, of_kind, of_namespace, of_name)
        AND c.at + interval '0' > since AND coalesce(c.not_before, c.at) <= until AND c.at + interval '0' <= as_of ORDER BY c.at + interval '0' DESC LIMIT 20;
END $$;
-- +goose StatementEnd

-- When a workload last started a Pod well before a failure, or another object last turned healthy. It must have stayed so for the proving time.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.last_good_start(of_cluster text, key jsonb, state_id uuid, failed_at timestamptz, proving interval) RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    subject uuid;
    good timestamptz;
    ended_at timestamptz := failed_at;
    step record;
    later_ready integer := -1;
BEGIN
    FOR step IN SELECT at, health FROM statusfold.versions WHERE output_id = state_id AND changed AND at < failed_at ORDER BY at DESC, seq DESC LIMIT 200 LOOP
        -- A Pod that is ready and soon crashes did not start well. One that an edit replaced did.
        IF step.health = 'good' THEN
            IF ended_at - step.at >= proving THEN
                good := step.at;
            ELSIF EXISTS (SELECT FROM statusfold_scoped.edits_of(of_cluster, key ->> 'kind', coalesce(key ->> 'namespace', ''), key ->> 'name', step.at, ended_at, ended_at)) THEN
                good := step.at;
            END IF;
        END IF;
        EXIT WHEN good IS NOT NULL;
        ended_at := step.at;
    END LOOP;
    IF good IS NULL OR key ->> 'group' IS DISTINCT FROM 'apps' THEN
        RETURN coalesce(good, '-infinity');
    END IF;
    -- A workload also turns healthy by scaling down, which starts no Pod: look for its count of ready ones rising.
    subject := statusfold_scoped.subject_of(NULL, of_cluster, key);
    FOR step IN SELECT at, content FROM statusfold.log
                WHERE subject_id = subject AND at <= good AND error IS NULL AND restates IS NULL ORDER BY seq DESC LIMIT 100 LOOP
        DECLARE
            status json := step.content -> 'status';
            ready integer := coalesce(substring(coalesce(status ->> 'readyReplicas', status ->> 'numberReady') FROM '^[0-9]{1,9}$')::integer, 0);
        BEGIN
            EXIT WHEN ready < later_ready;
            good := step.at;
            later_ready := ready;
        END;
    END LOOP;
    RETURN good;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION audit.related_changes(of_cluster text, chain jsonb, failed_at timestamptz, as_of timestamptz, since timestamptz, until timestamptz)
RETURNS SETOF audit.changes LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 10
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    scope text[] := statusfold.current_scope();
    root jsonb := chain -> 0;
    pod jsonb := CASE WHEN root ->> 'kind' = 'Pod' THEN statusfold_scoped.spec_at(statusfold_scoped.subject_of(scope, of_cluster, root), as_of) END;
    namespaces text[] := ARRAY(SELECT DISTINCT link ->> 'namespace' FROM jsonb_array_elements(chain) link WHERE link ? 'namespace' AND root ->> 'kind' <> 'Node');
    chained jsonb := coalesce(chain, '[]');
    used jsonb := '[]';
    seen jsonb[];
    in_chain boolean := true;
    key jsonb;
    state_id uuid;
    notes jsonb;
    before jsonb;
    owned boolean;
    workload_start timestamptz;
    earliest_start timestamptz;
    good_start timestamptz;
    wanted jsonb := '[]';
BEGIN
    -- The walk takes the chain's objects and their owners first, and then what its root and its workloads depend on.
    LOOP
        IF chained = '[]' THEN
            EXIT WHEN used = '[]';
            chained := used;
            used := '[]';
            in_chain := false;
        END IF;
        key := chained -> 0;
        chained := chained - 0;
        CONTINUE WHEN key = ANY (seen);
        seen := seen || key;
        state_id := statusfold_scoped.state_of(scope, of_cluster, key);
        notes := statusfold_scoped.notes_at(state_id, as_of);
        -- What an object stopped depending on as it failed is as telling as what it depends on since.
        before := statusfold_scoped.notes_at(state_id, failed_at - interval '1 microsecond');
        chained := chained || coalesce(before -> 'owners', '[]') || coalesce(notes -> 'owners', '[]');
        -- What a Service or a route above the root also leads to did not break the root.
        IF key = root OR in_chain AND (key ->> 'kind' = 'Pod' OR key ->> 'group' IN ('apps', 'batch')) THEN
            used := used || jsonb_path_query_array(jsonb_build_array(before, notes), '$[*].uses[0 to 29]');
        END IF;

        owned := coalesce(notes ? 'owners', false);
        CONTINUE WHEN owned AND key ->> 'kind' IN ('Pod', 'ReplicaSet');
        wanted := wanted || key;
        CONTINUE WHEN NOT in_chain;
        IF since IS NULL AND state_id IS NOT NULL AND (NOT owned OR key ->> 'kind' IN ('Deployment', 'StatefulSet', 'DaemonSet')) THEN
            good_start := statusfold_scoped.last_good_start(of_cluster, key, state_id, failed_at,
                CASE WHEN root ->> 'kind' = 'Pod' THEN interval '10 minutes' ELSE interval '0' END);
            earliest_start := least(earliest_start, good_start);
            workload_start := greatest(workload_start, CASE WHEN key ->> 'group' IN ('apps', 'batch') THEN good_start END);
        END IF;
        CONTINUE WHEN root ->> 'kind' = 'Node' OR key ->> 'group' IN ('networking.k8s.io', 'gateway.networking.k8s.io');
        -- What is referred to and is no dependency, such as an optional ConfigMap.
        wanted := wanted || to_jsonb(ARRAY(
            SELECT jsonb_build_object('kind', coalesce(reference.kind, target ->> 'kind'), 'namespace', namespace, 'name', coalesce(target ->> 'name', target #>> '{}'))
            FROM statusfold_scoped.spec_at(statusfold_scoped.subject_of(scope, of_cluster, key), as_of) spec,
                (VALUES ('ConfigMap', '$.**.configMap'::jsonpath), ('ConfigMap', '$.**.configMapRef'), ('ConfigMap', '$.**.configMapKeyRef'),
                    ('Secret', '$.**.secretName'), ('Secret', '$.**.secretRef'), ('Secret', '$.**.secretKeyRef'), ('Secret', '$.**.imagePullSecrets[*]'),
                    ('PriorityClass', '$.**.priorityClassName'), ('RuntimeClass', '$.**.runtimeClassName'), ('ServiceAccount', '$.**.serviceAccountName'),
                    (NULL, '$.** ? (exists (@.kind) && exists (@.name))')) reference (kind, path),
                jsonb_path_query(spec, reference.path) target, unnest(ARRAY[key ->> 'namespace', '']) namespace));
    END LOOP;
    since := coalesce(since, workload_start, earliest_start, '-infinity');
    RETURN QUERY
    SELECT c.* FROM (
        SELECT o ->> 'kind', coalesce(o ->> 'namespace', ''), o ->> 'name' FROM jsonb_array_elements(wanted) o
        UNION SELECT 'Namespace', '', unnest(namespaces)
        UNION SELECT 'Node', '', pod ->> 'nodeName'
        UNION SELECT kind, namespace, name FROM statusfold.subjects
        WHERE cluster = of_cluster AND namespace = ANY (namespaces || CASE WHEN root ->> 'kind' <> 'Pod' AND root ->> 'group' IN ('apps', 'batch') THEN '' END)
            AND kind IN ('ResourceQuota', 'LimitRange', 'NetworkPolicy', 'ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration')
        ) w (kind, namespace, name), statusfold_scoped.edits_of(of_cluster, w.kind, w.namespace, w.name, since, until, as_of) c
    WHERE (scope IS NULL OR statusfold.sees(scope, of_cluster, w.namespace)) AND (c.kind <> 'Node' OR c.action <> 'create');
    -- A Pod with no Node could use any that its selector allows, or did before the edit.
    IF NOT pod ? 'nodeName' AND statusfold.sees(scope, of_cluster, '') THEN
        RETURN QUERY
        SELECT c.* FROM (
            SELECT * FROM statusfold.all_edits c WHERE (c.cluster, c.api_group, c.kind, c.namespace) = (of_cluster, '', 'Node', '') AND c.at > since AND c.at <= until
            ORDER BY c.at DESC LIMIT 100) c
        WHERE (SELECT coalesce(pod -> 'nodeSelector', '{}') <@ ANY (ARRAY[coalesce(e.object #> '{metadata,labels}', '{}'), e.previous #> '{metadata,labels}'])
               FROM statusfold.all_events e WHERE e.cluster = of_cluster AND e.seq = c.seq);
    END IF;
END $$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.related_changes IS 'The edits in (since, until] to a chain, to what it refers to and to what governs it. A null since looks back to when such a Pod last started well.';

-- Whether a message names an edit's object, one of its fields, or a value that it set.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.names_change(message text, change audit.changes) RETURNS boolean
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
        SELECT FROM (SELECT object -> 'spec' AS after, previous -> 'spec' AS before FROM statusfold.all_events WHERE cluster = change.cluster AND seq = change.seq OFFSET 0) e
        CROSS JOIN LATERAL (
            SELECT jsonb_path_query(e.after, 'strict $.** ? (@.type() == "string")') #>> '{}'
            EXCEPT SELECT jsonb_path_query(e.before, 'strict $.** ? (@.type() == "string")') #>> '{}') new (value)
        WHERE length(new.value) > 3 AND strpos(message, new.value) > 0);
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION audit.likeliest_changes(of_cluster text, chain jsonb, message text, failed_at timestamptz, as_of timestamptz) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    -- Each kind has a watch of its own, so an edit can be logged just after what it broke.
    candidates audit.changes[] := ARRAY(SELECT c FROM audit.related_changes(of_cluster, chain, failed_at, as_of, NULL, least(failed_at + interval '1 second', as_of)) c);
BEGIN
    IF cardinality(candidates) < 2 THEN
        RETURN ARRAY(SELECT seq FROM unnest(candidates));
    END IF;
    RETURN ARRAY(
        SELECT c.seq FROM unnest(candidates) c
        CROSS JOIN LATERAL (SELECT (c.kind, c.name) = (chain -> 0 ->> 'kind', chain -> 0 ->> 'name') AS of_root) root
        ORDER BY
            -- A new quota or policy changes the rules for what was there.
            c.action = 'create' AND c.kind !~ '^(ResourceQuota|LimitRange|NetworkPolicy|\w+WebhookConfiguration)$',
            coalesce(c.not_before, c.at) > failed_at,
            root.of_root AND c.action = 'delete' DESC,
            statusfold_scoped.names_change(message, c) DESC,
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
JOIN audit.health_versions v ON v.output_id = k.output_id
-- The role keeps this after the join. Before it, every version of the cluster would be decoded.
CROSS JOIN jsonb_to_record(CASE WHEN k.role = 'incident' THEN v.body END) b (started timestamptz, opened timestamptz, recovered timestamptz,
    ended timestamptz, "mergedInto" text, merged text[], root jsonb, scope jsonb, reason text, message text, inherited boolean)
CROSS JOIN LATERAL (
    SELECT (SELECT min(f.at) FROM audit.health_versions f WHERE f.output_id = k.output_id) AS noticed_at,
           jsonb_build_array(b.root, b.scope) || (
               SELECT coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
                   'group', nullif(api_group, ''), 'kind', kind, 'namespace', nullif(namespace, ''), 'name', name))), '[]')
               FROM (SELECT *, row_number() OVER () AS place FROM (
                         SELECT api_group, kind, namespace, name FROM audit.health_keys i
                         WHERE i.role = 'impact' AND i.cluster = k.cluster AND i.part = ANY (k.name || b.merged)
                         ORDER BY i.kind IN ('Pod', 'ReplicaSet'), i.kind, i.namespace, i.name LIMIT 6) first) i
               -- A workload speaks for its Pods.
               WHERE place = 1 OR kind NOT IN ('Pod', 'ReplicaSet')) AS chain OFFSET 0) c
WHERE k.role = 'incident' AND k.kind = 'Incident' AND b.opened IS NOT NULL;
COMMENT ON VIEW audit.incident_versions IS 'One row per stored version of an incident that has opened. ids has its own and those merged into it. change_seqs are the likeliest edits.';

CREATE VIEW audit.incidents AS
SELECT k.cluster, k.name AS id, i.started_at, i.ended_at, i.root_api_group, i.root_kind, i.root_namespace, i.root_name, i.reason, i.message,
       i.change_seqs[1] AS change_seq,
       CASE WHEN i.merged_into IS NOT NULL THEN (
           WITH RECURSIVE merges (id, step) AS (
               SELECT i.merged_into, 1
               UNION ALL SELECT (SELECT max(n.merged_into) FROM audit.incident_versions n WHERE (n.cluster, n.id) = (i.cluster, m.id)), step + 1
               FROM merges m WHERE m.id IS NOT NULL AND step < 100)
           SELECT id FROM merges WHERE id IS NOT NULL ORDER BY step DESC LIMIT 1) END AS merged_into,
       i.opened_at, i.inherited, i.ids
FROM audit.health_keys k
CROSS JOIN LATERAL (
    SELECT v.at, v.seq FROM audit.health_versions v WHERE v.output_id = k.output_id AND NOT v.ended ORDER BY v.at DESC, v.seq DESC LIMIT 1) last
CROSS JOIN LATERAL (SELECT * FROM audit.incident_versions i WHERE (i.output_id, i.at, i.seq) = (k.output_id, last.at, last.seq) OFFSET 0) i
WHERE k.role = 'incident' AND k.kind = 'Incident';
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
