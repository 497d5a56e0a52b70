-- +goose Up

-- A reader may be limited to places, each CLUSTER/NAMESPACE, where either may be *.
--
-- A security barrier would stop the planner from flattening the views, for every reader, and row
-- security does not bind a view's owner. So the audit views read each table through a wrapper in
-- schema statusfold_scoped, which has the reader's scope as a constant of the plan. For an unlimited reader the
-- wrapper folds away. For a limited one it filters the rows, and also blanks their text, each by its own row
-- alone, so that a function or a cast sees nothing, however early in a scan or a join the planner runs it.

-- A limited role also has REFERENCES on this table. That gives it nothing, but outlasts a rename, after which it sees nothing.
CREATE TABLE statusfold.reader_scopes (
    role   name PRIMARY KEY,
    places text[] NOT NULL
);
-- With this, Postgres plans a statement that so much as names the table again after SET ROLE.
ALTER TABLE statusfold.reader_scopes ENABLE ROW LEVEL SECURITY;

-- A scope is three lists with commas: its clusters, its namespaces and its places. Each is null where it
-- would rule nothing out, and so is the whole. The setting statusfold.narrow lists places too, and only takes away.
-- +goose StatementBegin
CREATE FUNCTION statusfold.current_scope() RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reader name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    narrow text := nullif(current_setting('statusfold.narrow', true), '');
    granted text[];
    scope text[];
BEGIN
    IF NOT pg_has_role(reader, current_user, 'USAGE') THEN
        SELECT array_agg(place) INTO granted FROM statusfold.reader_scopes r, unnest(r.places) place
        WHERE pg_has_role(reader, to_regrole(quote_ident(r.role)), 'USAGE');
        IF granted IS NULL AND has_table_privilege(reader, 'statusfold.reader_scopes'::regclass, 'REFERENCES') THEN
            granted := '{}';
        END IF;
    END IF;
    IF granted IS NULL AND narrow IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT CASE WHEN bool_or(c = '*' AND n = '*') THEN NULL ELSE ARRAY[
               CASE WHEN bool_or(c = '*') IS NOT TRUE THEN coalesce(string_agg(DISTINCT c, ','), '') END,
               CASE WHEN bool_or(n = '*') IS NOT TRUE THEN coalesce(string_agg(DISTINCT n, ','), '') END,
               CASE WHEN count(DISTINCT c || '/' || n) < count(DISTINCT c) * count(DISTINCT n) THEN string_agg(DISTINCT c || '/' || n, ',') END] END
    INTO scope
    FROM (SELECT coalesce(nullif(g[1], '*'), w[1]) AS c, coalesce(nullif(g[2], '*'), w[2]) AS n
          FROM (SELECT string_to_array(unnest(coalesce(granted, '{*/*}')), '/') AS g) given,
               (SELECT string_to_array(string_to_table(coalesce(narrow, '*/*'), ','), '/') AS w) wanted
          WHERE cardinality(w) = 2 AND (g[1] IN ('*', w[1]) OR w[1] = '*') AND (g[2] IN ('*', w[2]) OR w[2] = '*')) places;
    RETURN scope;
END $$;
-- +goose StatementEnd

-- IMMUTABLE makes the planner call this, once for each table. check_scope stops a plan that has outlived its scope.
-- +goose StatementBegin
CREATE FUNCTION statusfold.planned_scope() RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SECURITY DEFINER AS $$
BEGIN
    RETURN statusfold.current_scope();
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold.check_scope(planned text[]) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF planned IS DISTINCT FROM statusfold.current_scope() THEN
        RAISE 'the reader''s scope has changed since this statement was planned' USING HINT = 'Run DISCARD PLANS.';
    END IF;
    RETURN true;
END $$;
-- +goose StatementEnd

CREATE FUNCTION statusfold.sole(list text) RETURNS text IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN strpos(list, ',') = 0 THEN list END;
CREATE FUNCTION statusfold.among(list text, item text) RETURNS boolean IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN list IS NULL THEN true WHEN strpos(list, ',') = 0 THEN item = list ELSE item = ANY (string_to_array(list, ',')) END;

-- A cluster-scoped object, whose namespace is '', is seen only with its whole cluster.
CREATE FUNCTION statusfold.sees(scope text[], cluster text, namespace text) RETURNS boolean IMMUTABLE PARALLEL SAFE
    RETURN statusfold.among(scope[1], cluster) AND statusfold.among(scope[2], namespace)
        AND (scope[3] IS NULL OR ARRAY[cluster || '/' || namespace, cluster || '/*', '*/' || namespace] && string_to_array(scope[3], ','));

-- An incident is seen if it, or one merged into it, degraded something that is seen.
-- +goose StatementBegin
CREATE FUNCTION statusfold.sees_incident(scope text[], of_cluster text, incident text) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN statusfold.sees(scope, of_cluster, '') OR EXISTS (
        SELECT FROM (
            SELECT incident
            UNION ALL
            SELECT json_array_elements_text((
                SELECT (SELECT document -> 'merged' FROM statusfold.documents WHERE hash = v.body_hash AND cluster = of_cluster)
                FROM statusfold.versions v WHERE v.output_id = o.id AND v.body_hash IS NOT NULL ORDER BY v.at DESC, v.seq DESC LIMIT 1))
            FROM statusfold.outputs o WHERE (o.name, o.kind, o.cluster) = (incident, 'Incident', of_cluster) AND o.whole_id IS NULL) ids (id)
        CROSS JOIN LATERAL (
            SELECT FROM statusfold.outputs i
            WHERE i.role = 'impact' AND i.part = ids.id AND i.cluster = of_cluster AND statusfold.sees(scope, i.cluster, i.namespace) LIMIT 1) seen);
END $$;
-- +goose StatementEnd

-- This is a function, as a subquery in each column of a wrapper takes longer to plan than most questions do to answer.
-- +goose StatementBegin
CREATE FUNCTION statusfold_scoped.sees_subject(scope text[], subject uuid) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (SELECT role <> 'object' AND statusfold.among(scope[1], cluster) OR statusfold.sees(scope, cluster, namespace) FROM statusfold.subjects WHERE id = subject);
END $$;
-- +goose StatementEnd

-- The key of an object, or a stand-in if it is in a namespace that is not seen.
CREATE FUNCTION statusfold.shown_key(scope text[], cluster text, key jsonb) RETURNS jsonb IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN key ? 'namespace' AND NOT statusfold.sees(scope, cluster, key ->> 'namespace')
        THEN '{"kind": "Object", "name": "(hidden)"}' ELSE key END;

-- A cause or an incident, less what it says of other namespaces. A cluster-scoped root keeps its name and reason.
-- +goose StatementBegin
CREATE FUNCTION statusfold.shown_roots(scope text[], of_cluster text, body jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    elsewhere CONSTANT jsonb := '{"reason": "Hidden", "message": "it is in a namespace that you may not read"}';
    root jsonb;
    roots jsonb := '[]';
BEGIN
    IF statusfold.sees(scope, of_cluster, '') OR NOT body ?| '{root, roots}' THEN
        RETURN body;
    ELSIF body ? 'root' THEN
        IF NOT statusfold.sees_incident(scope, of_cluster, body ->> 'id') THEN
            RETURN NULL;
        ELSIF body ? 'merged' THEN
            body := body || jsonb_build_object('merged', ARRAY(
                SELECT id FROM jsonb_array_elements_text(body -> 'merged') id WHERE statusfold.sees_incident(scope, of_cluster, id)));
        END IF;
        RETURN body || jsonb_build_object('root', statusfold.shown_key(scope, of_cluster, body -> 'root'),
                                          'scope', statusfold.shown_key(scope, of_cluster, body -> 'scope'))
            || CASE WHEN NOT body -> 'root' ? 'namespace' THEN '{"message": ""}'
                    WHEN statusfold.sees(scope, of_cluster, body #>> '{root,namespace}') THEN '{}' ELSE elsewhere END;
    END IF;
    FOR root IN SELECT jsonb_array_elements(body -> 'roots') LOOP
        IF statusfold.shown_key(scope, of_cluster, root -> 'via') <> root -> 'via' THEN
            root := root - 'via';
        END IF;
        IF statusfold.shown_key(scope, of_cluster, root) <> root THEN
            root := root - '{group,namespace,missing,alike}'::text[] || statusfold.shown_key(scope, of_cluster, root) || elsewhere;
            CONTINUE WHEN roots @> '[{"reason": "Hidden"}]';
        ELSIF NOT root ? 'namespace' AND NOT root ? 'missing' THEN
            root := root - 'message';
        END IF;
        roots := roots || root;
    END LOOP;
    RETURN jsonb_build_object('roots', roots);
END $$;
-- +goose StatementEnd

-- Evidence, less the objects in other namespaces, and the count of those that it left out.
CREATE FUNCTION statusfold.shown_evidence(scope text[], cluster text, evidence jsonb) RETURNS jsonb STABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN statusfold.sees(scope, cluster, '') THEN evidence ELSE (
        SELECT jsonb_object_agg(list.key, (
            SELECT coalesce(jsonb_agg(item), '[]') FROM jsonb_array_elements(list.value) item WHERE statusfold.shown_key(scope, cluster, item) = item))
        FROM jsonb_each(evidence) list WHERE jsonb_typeof(list.value) = 'array') END;

-- +goose StatementBegin
CREATE FUNCTION statusfold.shown_events(scope text[], of_cluster text, seqs bigint[]) RETURNS bigint[]
LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT event FROM unnest(seqs) event WHERE statusfold.sees(scope, of_cluster, coalesce((
        SELECT s.namespace FROM statusfold.log l JOIN statusfold.subjects s ON s.id = l.subject_id WHERE l.cluster = of_cluster AND l.seq = event), '')))
$$;
-- +goose StatementEnd

-- Makes a table's wrapper. In both tests the row is v: its text shows where seen holds, and the row itself where kept does.
-- namespace is a column that, in a row that is kept, is among the scope's. shown has other ways to show some columns.
-- +goose StatementBegin
CREATE FUNCTION statusfold.scope_table(wrapper name, stored name, seen text, kept text, namespace name DEFAULT NULL, shown jsonb DEFAULT '{}')
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- These name no namespaced object, and stay as they are, so that indexes serve them.
    vocabulary CONSTANT name[] := '{api_group, kind, role, projection, part, op, edit, action, health}';
    field record;
    value text;
    list text[];
    joined text;
BEGIN
    FOR field IN SELECT attname AS name, typcategory IN ('B', 'D', 'N') OR typname = 'uuid' OR attname = ANY (vocabulary) AS plain
                 FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                 WHERE attrelid = format('statusfold.%I', stored)::regclass AND attnum > 0 ORDER BY attnum LOOP
        value := format('v.%I', field.name);
        IF field.name = 'cluster' THEN
            value := 'CASE WHEN scope[1] IS NULL THEN v.cluster WHEN statusfold.sole(scope[1]) IS NOT NULL THEN scope[1]
                           WHEN statusfold.among(scope[1], v.cluster) THEN v.cluster END';
        ELSIF field.name = namespace THEN
            value := format('CASE WHEN scope IS NULL THEN %1$s WHEN statusfold.sole(scope[2]) IS NOT NULL THEN scope[2] WHEN %2$s THEN %1$s END', value, seen);
        ELSIF shown ? field.name THEN
            value := format('CASE WHEN scope IS NULL THEN %s WHEN %s THEN %s END', value, seen, shown ->> field.name);
        ELSIF NOT field.plain THEN
            value := format('CASE WHEN scope IS NULL OR %s THEN %s END', seen, value);
        END IF;
        -- From such an equality the planner learns that a search of the blanked column is one of the stored column, which has an index.
        IF field.name = 'cluster' THEN
            kept := format('%s AND (scope[1] IS NULL OR v.cluster = %s)', kept, value);
        ELSIF field.name = 'name' AND wrapper = 'all_events' THEN
            -- It also takes the equality to keep one row in 200, and would sort all of a reader's events to find the newest. An outer join
            -- keeps every row. A search by name makes an inner one of it, as || is strict.
            value := $sql$n.name || CASE WHEN statusfold.sees(scope, n.cluster, n.namespace) THEN '' END$sql$;
            joined := format('LEFT JOIN statusfold.subjects n ON scope IS NOT NULL AND n.id = v.subject_id AND n.name = (%s)', value);
            value := format('CASE WHEN scope IS NULL THEN v.name ELSE %s END', value);
        ELSIF field.name = 'name' THEN
            kept := format('%s AND v.%I = %s', kept, field.name, value);
        ELSIF field.name IN ('namespace', namespace) THEN
            kept := format('%s AND (statusfold.sole(scope[2]) IS NOT NULL OR v.%I = %s)', kept, field.name, value);
        END IF;
        list := list || format('%s AS %I', value, field.name);
    END LOOP;
    EXECUTE format('CREATE OR REPLACE VIEW statusfold_scoped.%I AS SELECT %s FROM statusfold.planned_scope() scope CROSS JOIN statusfold.%I v %s WHERE (scope IS NULL OR %s) %s',
        wrapper, array_to_string(list, ', '), stored, joined, kept,
        -- Documents and the log are only ever read beside another table.
        CASE WHEN wrapper NOT IN ('documents', 'log') THEN
            'AND (SELECT statusfold.check_scope(statusfold.planned_scope()) OR false AND EXISTS (SELECT FROM statusfold.reader_scopes))' END);
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold.scope_tables() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    by_cluster CONSTANT text := 'statusfold.among(scope[1], v.cluster)';
    by_whole_cluster CONSTANT text := $sql$statusfold.sees(scope, v.cluster, '')$sql$;
    by_namespace CONSTANT text := 'statusfold.sees(scope, v.cluster, v.namespace)';
    as_output CONSTANT text := $sql$CASE WHEN %1$s.role = 'incident' THEN statusfold.sees_incident(scope, %1$s.cluster, %1$s.name)
        ELSE statusfold.sees(scope, %1$s.cluster, %1$s.namespace) END$sql$;
    by_output CONSTANT text := format('EXISTS (SELECT FROM statusfold.outputs o WHERE o.id = v.output_id AND %s OFFSET 0)', format(as_output, 'o'));
    output_seen CONSTANT text := format($sql$(%s OR v.role = 'incident')$sql$, by_namespace);
    output_kept CONSTANT text := format($sql$statusfold.among(scope[2] || ',', v.namespace) AND (%s) IS NOT FALSE$sql$, format(as_output, 'v'));
    -- Only a state has a health, and most have.
    roots CONSTANT jsonb := '{"body": "CASE WHEN v.health IS NULL THEN statusfold.shown_roots(scope, v.cluster, v.body) ELSE v.body END"}';
    -- A document is shared, so what is blanked is the way to it.
    hashes CONSTANT jsonb := '{"body_hash": "v.body_hash", "notes_hash": "v.notes_hash"}';
    t record;
BEGIN
    FOR t IN SELECT relname AS name, ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid) AS columns
             FROM pg_class c WHERE relnamespace = 'statusfold'::regnamespace AND relkind IN ('r', 'v') AND relname <> 'reader_scopes'
                 AND EXISTS (SELECT FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class w ON w.oid = r.ev_class
                             WHERE d.refobjid = c.oid AND w.relnamespace IN ('audit'::regnamespace, 'statusfold_scoped'::regnamespace)) LOOP
        CASE
        WHEN t.name IN ('clusters', 'writers', 'gaps') THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_cluster, 'true');
        WHEN t.name IN ('outputs', 'live_outputs') THEN
            PERFORM statusfold.scope_table(t.name, t.name, output_seen, output_kept, shown => hashes);
        WHEN t.name = 'versions' THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_output, by_output, shown => hashes || '{
                "evidence": "statusfold.shown_evidence(scope, v.cluster, v.evidence::jsonb)::json", "reads": "statusfold.shown_events(scope, v.cluster, v.reads)"}');
        WHEN t.name = 'all_health_versions' THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_output, by_output, shown => roots);
        WHEN t.name = 'all_health_now' THEN
            PERFORM statusfold.scope_table(t.name, t.name, output_seen, output_kept, shown => roots);
        WHEN t.name = 'documents' THEN
            PERFORM statusfold.scope_table(t.name, t.name, 'true', 'true', shown => jsonb_build_object('document', $sql$
                CASE WHEN left(v.document::text, 6) IN ('{"root', '{"id":') THEN statusfold.shown_roots(scope, v.cluster, v.document::jsonb)::json ELSE v.document END$sql$));
        -- The views join these two to their outputs and subjects, which is what drops their rows.
        WHEN t.name = 'transitions' THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_output, 'true');
        WHEN t.name = 'log' THEN
            PERFORM statusfold.scope_table(t.name, t.name, 'statusfold_scoped.sees_subject(scope, v.subject_id)', 'true');
        WHEN t.columns @> '{cluster, namespace}' THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_namespace, by_namespace, 'namespace');
        WHEN t.columns @> '{cluster}' THEN
            PERFORM statusfold.scope_table(t.name, t.name, by_whole_cluster, by_whole_cluster);
        ELSE
            PERFORM statusfold.scope_table(t.name, t.name, 'false', 'false');
        END CASE;
        -- The records of kinds and settings say how well a cluster is observed, which every reader of a part of it must know.
        IF t.name IN ('subjects', 'live_subjects') THEN
            PERFORM statusfold.scope_table('control_' || t.name, t.name, by_cluster || $sql$ AND v.role <> 'object'$sql$, $sql$v.role <> 'object'$sql$);
        END IF;
    END LOOP;
END $$;
-- +goose StatementEnd

-- Points the audit views at the wrappers. A migration that adds or replaces one ends with a call of this.
-- +goose StatementBegin
CREATE FUNCTION statusfold.scope_views() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    view record;
    query text;
    reader name;
BEGIN
    PERFORM statusfold.scope_tables();
    FOR view IN SELECT c.oid::regclass AS name, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                WHERE n.nspname = 'audit' AND c.relkind = 'v' AND c.relowner = n.nspowner LOOP
        query := pg_get_viewdef(view.name);
        IF view.relname IN ('kinds', 'kind_states', 'unobserved_kinds', 'control_records') THEN
            query := regexp_replace(query, '\mstatusfold\.((live_)?subjects) s\M', 'statusfold_scoped.control_\1 s', 'g');
        END IF;
        EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view.name, regexp_replace(query, '\mstatusfold\.(\w+)\M(?!\()', 'statusfold_scoped.\1', 'g'));
        FOR reader IN SELECT rolname FROM pg_roles JOIN statusfold.reader_scopes ON role = rolname
                      WHERE has_table_privilege(oid, 'statusfold.reader_scopes', 'REFERENCES') LOOP
            EXECUTE format('GRANT SELECT ON %s TO %I', view.name, reader);
        END LOOP;
    END LOOP;
END $$;
-- +goose StatementEnd

ALTER FUNCTION statusfold.grant_reader RENAME TO grant_audit;

-- +goose StatementBegin
CREATE FUNCTION statusfold.grant_reader(grantee name, places text[] DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wider name := (SELECT rolname FROM pg_roles r WHERE rolname <> grantee AND pg_has_role(grantee, r.oid, 'MEMBER')
                   AND has_schema_privilege(r.oid, 'audit', 'USAGE') LIMIT 1);
BEGIN
    PERFORM statusfold.grant_audit(grantee);
    IF places IS NULL AND has_table_privilege(grantee, 'statusfold.reader_scopes', 'REFERENCES') THEN
        RAISE 'role % is limited: name its clusters and namespaces again, or lift the limit with --all-clusters', grantee;
    END IF;
    DELETE FROM statusfold.reader_scopes WHERE role = grantee;
    IF places IS NULL OR '*/*' = ANY (places) THEN
        EXECUTE format('REVOKE REFERENCES ON statusfold.reader_scopes FROM %I', grantee);
    ELSIF wider IS NOT NULL THEN
        RAISE 'role % can read as role %: use a role of its own', grantee, wider;
    ELSIF EXISTS (SELECT FROM unnest(places) place WHERE (place ~ '^(\*|[a-z0-9-]+)/(\*|[a-z0-9-]+)$') IS NOT TRUE) THEN
        RAISE 'a place is CLUSTER/NAMESPACE, where either may be *';
    ELSE
        INSERT INTO statusfold.reader_scopes VALUES (grantee, places);
        EXECUTE format('GRANT REFERENCES ON statusfold.reader_scopes TO %I', grantee);
        -- It gets a later view only from scope_views, once that reads the wrappers.
        EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA audit REVOKE SELECT ON TABLES FROM %I',
            (SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'audit'), grantee);
    END IF;
END $$;
-- +goose StatementEnd

REVOKE EXECUTE ON FUNCTION statusfold.scope_table, statusfold.scope_tables, statusfold.scope_views, statusfold.grant_reader FROM PUBLIC;

SELECT statusfold.scope_views();
