-- +goose Up

-- The aggregator's role owns everything, and row security does not apply to it.
-- Roles belong to the whole server, and their maker may be somebody else, so no
-- migration makes one: the functions below give rights to a role that exists.

-- A migration that changes what writers need replaces grant_writer, and calls it for each of these rows.
CREATE TABLE statusfold.writer_roles (
    role    name PRIMARY KEY,
    cluster text NOT NULL
);
ALTER TABLE statusfold.writer_roles ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_role ON statusfold.writer_roles FOR SELECT
    USING (pg_has_role(to_regrole(quote_ident(role)), 'USAGE'));

-- IN, not =, which an index could serve: on a table with no statistics yet, the
-- planner would then walk a whole cluster's rows for each row that it looks up.
-- +goose StatementBegin
DO $$
DECLARE
    confined text;
BEGIN
    FOREACH confined IN ARRAY '{clusters, outputs, versions, documents, writers, sync, drift, writes}'::text[] LOOP
        EXECUTE format('ALTER TABLE statusfold.%I ENABLE ROW LEVEL SECURITY', confined);
        EXECUTE format('CREATE POLICY own_cluster ON statusfold.%I USING (cluster IN (SELECT r.cluster FROM statusfold.writer_roles r))', confined);
    END LOOP;
END $$;
-- +goose StatementEnd

-- One value that a view cannot cast, or a client cannot decode, would fail a query over all clusters.
CREATE FUNCTION statusfold.is_plausible(at timestamptz) RETURNS boolean IMMUTABLE
    RETURN at IS NULL OR at BETWEEN '0001-01-01Z' AND '9999-01-01Z';
CREATE POLICY readable ON statusfold.writers AS RESTRICTIVE USING (true)
    WITH CHECK (statusfold.is_plausible(seen_at) AND coalesce(array_ndims(writing), 1) = 1 AND array_position(writing, NULL) IS NULL);
CREATE POLICY readable ON statusfold.sync AS RESTRICTIVE USING (true)
    WITH CHECK (state IN ('pending', 'synced', 'drifted', 'contested', 'failed'));
CREATE POLICY readable ON statusfold.drift AS RESTRICTIVE USING (true)
    WITH CHECK ((live IS NULL OR live::jsonb IS NOT NULL) AND coalesce(valid_to >= valid_from, true)
        AND statusfold.is_plausible(since) AND statusfold.is_plausible(valid_from) AND statusfold.is_plausible(valid_to));
CREATE POLICY readable ON statusfold.writes AS RESTRICTIVE USING (true)
    WITH CHECK (statusfold.is_plausible(at));

-- DELETE on a table, like UPDATE on a whole one, carries the right to lock it
-- against everybody. So writers update by column, and delete through this.
-- +goose StatementBegin
CREATE FUNCTION statusfold.remove_sync(of_cluster text, output_ids uuid[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM statusfold.sync
    WHERE cluster = of_cluster AND output_id = ANY (output_ids)
        AND (pg_has_role(session_user, current_user, 'USAGE') OR EXISTS (
            SELECT FROM statusfold.writer_roles r
            WHERE r.cluster = of_cluster AND pg_has_role(session_user, to_regrole(quote_ident(r.role)), 'USAGE')))
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold.check_confinable(grantee name, kept_out_of regnamespace) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_roles r WHERE pg_has_role(grantee, r.oid, 'MEMBER')
               AND (r.rolsuper OR r.rolbypassrls OR r.rolcreaterole OR r.rolreplication OR has_schema_privilege(r.oid, kept_out_of, 'USAGE'))) THEN
        RAISE 'role % already has wider rights than it is to be given: use a role of its own', grantee;
    END IF;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold.grant_writer(grantee name, of_cluster text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    taken text := (SELECT cluster FROM statusfold.writer_roles
                   WHERE cluster <> of_cluster AND pg_has_role(grantee, to_regrole(quote_ident(role)), 'MEMBER') LIMIT 1);
BEGIN
    PERFORM statusfold.check_confinable(grantee, 'audit');
    IF taken IS NOT NULL AND has_schema_privilege(grantee, 'statusfold', 'USAGE') THEN
        RAISE 'role % is the writer of cluster %: use a role of its own', grantee, taken;
    END IF;
    INSERT INTO statusfold.writer_roles VALUES (grantee, of_cluster) ON CONFLICT (role) DO UPDATE SET cluster = excluded.cluster;
    EXECUTE format($grants$
        GRANT CONNECT ON DATABASE %2$I TO %1$I;
        GRANT USAGE ON SCHEMA statusfold TO %1$I;
        GRANT SELECT ON statusfold.writer_roles, statusfold.clusters, statusfold.outputs, statusfold.versions, statusfold.documents TO %1$I;
        GRANT SELECT, INSERT, UPDATE (seen_at, writing) ON statusfold.writers TO %1$I;
        GRANT SELECT, INSERT, UPDATE (seq, state, detail, written_types) ON statusfold.sync TO %1$I;
        GRANT SELECT, INSERT, UPDATE (valid_to) ON statusfold.drift TO %1$I;
        GRANT INSERT ON statusfold.writes TO %1$I;
        GRANT EXECUTE ON FUNCTION statusfold.remove_sync TO %1$I;
    $grants$, grantee, current_database());
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION statusfold.grant_reader(grantee name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM statusfold.check_confinable(grantee, 'statusfold');
    EXECUTE format($grants$
        GRANT CONNECT ON DATABASE %2$I TO %1$I;
        GRANT USAGE ON SCHEMA audit TO %1$I;
        GRANT SELECT ON ALL TABLES IN SCHEMA audit TO %1$I;
        ALTER DEFAULT PRIVILEGES FOR ROLE %3$s IN SCHEMA audit GRANT SELECT ON TABLES TO %1$I;
    $grants$, grantee, current_database(), (SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'audit'));
END $$;
-- +goose StatementEnd

REVOKE EXECUTE ON FUNCTION statusfold.remove_sync, statusfold.check_confinable, statusfold.grant_writer, statusfold.grant_reader FROM PUBLIC;
