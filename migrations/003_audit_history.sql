-- +goose Up

-- Views that join up versions do so in a LATERAL subquery per output, so that a filter
-- on the object is applied first. Text from a cluster is cast only where a pattern has matched it.

-- Postgres inlines this only while it is a single SELECT with no SET or SECURITY DEFINER.
-- +goose StatementBegin
CREATE FUNCTION audit.status_at(timestamptz) RETURNS SETOF audit.status_history
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.projection, v.body, v.valid_from, v.valid_to, v.cause_seq, v.seq
    FROM audit.outputs o
    CROSS JOIN LATERAL (
        SELECT * FROM audit.output_versions v WHERE v.output_id = o.output_id AND v.changed AND v.valid_from <= $1
        ORDER BY v.valid_from DESC, v.seq DESC LIMIT 1) v
    WHERE NOT v.ended
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION audit.status_at IS 'The rows of audit.status_history that were valid at a time: one per output.';

CREATE VIEW audit.objects AS
SELECT cluster, api_group, kind, namespace, name FROM statusfold.subjects WHERE role = 'object';
COMMENT ON VIEW audit.objects IS 'One row per object that the log has an event for, whether or not it still exists.';

CREATE VIEW audit.parts AS
SELECT id AS part_id, whole_id AS output_id, cluster, part FROM statusfold.outputs WHERE whole_id IS NOT NULL;
COMMENT ON VIEW audit.parts IS 'One row per part that an output has ever had: a managed cluster of a Policy, or a node where a firewall lost a rule. Its versions are in audit.output_versions, under part_id.';

CREATE VIEW audit.comparisons AS
SELECT output_id, cluster, seq, state AS sync, nullif(detail, '') AS detail FROM statusfold.sync;
COMMENT ON VIEW audit.comparisons IS 'One row per target, with what the writer last found. seq is the version of the output that it compared, or 0 if there is no output.';

CREATE VIEW audit.holds AS
SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.projection, v.notes ->> 'hold' AS reason, v.valid_from,
       (SELECT min(n.at) FROM statusfold.versions n WHERE n.output_id = o.id AND (n.at, n.seq) > (v.valid_from, v.seq)) AS valid_to
FROM statusfold.outputs o
JOIN audit.output_versions v ON v.output_id = o.id
WHERE o.role = 'hold' AND NOT v.ended;
COMMENT ON VIEW audit.holds IS 'One row per stretch when the writer had to keep off what stems from an object or, with an empty kind, off all of a projection''s targets.';

CREATE VIEW audit.control_records AS
SELECT l.cluster, l.seq, l.at, l.op, s.api_group, s.kind, l.content::jsonb
FROM statusfold.subjects s
JOIN statusfold.log l ON l.subject_id = s.id AND l.cluster = s.cluster
WHERE s.role IN ('kind', 'settings', 'versions');
COMMENT ON VIEW audit.control_records IS 'One row per record of the log that is no event. op is kind (a kind became known or unknown), settings, or versions (of the projections).';

CREATE VIEW audit.kinds AS
SELECT s.cluster, s.api_group, s.kind, coalesce(k.state ->> 'plural', '') AS plural,
       ARRAY(SELECT jsonb_array_elements_text(k.state -> 'shortNames')) AS short_names,
       k.state @> '{"namespaced": true}' AS namespaced, k.state ->> 'version' AS version,
       coalesce(k.state ->> 'status', 'unwatched') AS status, k.state ->> 'reason' AS reason, k.at AS since
FROM statusfold.subjects s
CROSS JOIN LATERAL (
    SELECT l.at, l.content::jsonb -> 'kind' AS state FROM statusfold.log l WHERE l.subject_id = s.id ORDER BY l.seq DESC LIMIT 1) k
WHERE s.role = 'kind';
COMMENT ON VIEW audit.kinds IS 'One row per kind that a cluster''s watcher has ever followed. status is served, not-served, unknown or unwatched.';

-- In an unbroken run of versions that agree, a version's number less its rank among them is constant.
CREATE VIEW audit.conditions AS
SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.projection, c.*
FROM audit.outputs o
CROSS JOIN LATERAL (
    SELECT type, status, reason, message, health, min(at) AS valid_from,
           CASE WHEN every(next_at IS NOT NULL) THEN max(next_at) END AS valid_to,
           (array_agg(cause_seq ORDER BY number))[1] AS cause_seq
    FROM (
        SELECT v.*, c.*, v.number - row_number() OVER (PARTITION BY v.uid, c.type, c.status, c.reason, c.message, c.health ORDER BY v.number) AS run
        FROM (SELECT at, uid, cause_seq, notes_hash, row_number() OVER versions AS number, lead(at) OVER versions AS next_at
              FROM statusfold.versions WHERE output_id = o.output_id WINDOW versions AS (ORDER BY at, seq)) v
        CROSS JOIN json_to_recordset((SELECT document -> 'conditions' FROM statusfold.documents WHERE hash = v.notes_hash AND cluster = o.cluster))
            AS c (type text, status text, reason text, message text, health text)) held
    GROUP BY uid, type, status, reason, message, health, run) c;
COMMENT ON VIEW audit.conditions IS 'One row per stretch when a condition of an output kept its status, reason and message. It includes the verdicts that are never written: Synchronized, Compliant and RecordsReady.';

CREATE VIEW audit.dns_policy_conditions AS
SELECT cluster, namespace, name, type, status, reason, message, valid_from, valid_to, cause_seq
FROM audit.conditions
WHERE projection = 'dnspolicy' AND kind = 'DNSPolicy' AND type <> 'RecordsReady';
COMMENT ON VIEW audit.dns_policy_conditions IS 'One row per stretch when a condition in a DNSPolicy''s status kept its status, reason and message.';

CREATE VIEW audit.firewall_rules AS
SELECT o.cluster, o.name AS node, r.interface, network(r.source::inet) AS cidr,
       substring(r.rule ->> 'order' FROM '^[0-9]{1,9}$')::integer AS rule_order, p.protocol,
       CASE WHEN p.protocol IN ('TCP', 'UDP', 'SCTP') AND ports.low IS NOT NULL THEN int4range(ports.low, greatest(ports.high, ports.low + 1)) END AS ports,
       CASE WHEN p.protocol IN ('ICMP', 'ICMPv6') THEN coalesce(substring(p.settings ->> 'icmpType' FROM '^[0-9]{1,3}$')::integer, 0) END AS icmp_type,
       CASE WHEN p.protocol IN ('ICMP', 'ICMPv6') THEN coalesce(substring(p.settings ->> 'icmpCode' FROM '^[0-9]{1,3}$')::integer, 0) END AS icmp_code,
       CASE WHEN r.rule ->> 'action' = 'Deny' THEN 'Deny' ELSE 'Allow' END AS action,
       r.firewall, r.valid_from, r.valid_to, r.cause_seq, r.end_cause_seq
FROM audit.outputs o
CROSS JOIN LATERAL (
    SELECT interface, source, rule, firewall, min(at) AS valid_from,
           CASE WHEN every(next_at IS NOT NULL) THEN max(next_at) END AS valid_to,
           (array_agg(cause_seq ORDER BY number))[1] AS cause_seq, (array_agg(next_cause_seq ORDER BY number DESC))[1] AS end_cause_seq
    FROM (
        SELECT v.at, v.next_at, v.cause_seq, v.next_cause_seq, v.number, r.*,
               v.number - row_number() OVER (PARTITION BY r.interface, r.source, r.firewall, r.rule ORDER BY v.number) AS run
        FROM (SELECT at, cause_seq, row_number() OVER versions AS number, lead(at) OVER versions AS next_at,
                     lead(cause_seq) OVER versions AS next_cause_seq,
                     (SELECT document::jsonb #> '{spec,interfaceIngressRules}' FROM statusfold.documents
                      WHERE hash = body_hash AND cluster = o.cluster) AS interfaces,
                     (SELECT document::jsonb #> '{detail,origins}' FROM statusfold.documents
                      WHERE hash = notes_hash AND cluster = o.cluster) AS origins
              FROM statusfold.versions WHERE output_id = o.output_id WINDOW versions AS (ORDER BY at, seq)) v
        CROSS JOIN LATERAL (
            SELECT i.key AS interface, entry #>> '{sourceCIDRs,0}' AS source, rule,
                   v.origins -> i.key -> (slot #>> '{sourceCIDRs,0}') ->> (rule ->> 'order') AS firewall
            FROM jsonb_each(v.interfaces) i
            CROSS JOIN jsonb_array_elements(i.value) entry
            -- The daemon has one slot for the /0 of both families, and the later entry fills it.
            CROSS JOIN LATERAL (SELECT CASE WHEN entry #>> '{sourceCIDRs,0}' LIKE '%/0'
                THEN jsonb_path_query_array(i.value, '$[*] ? (@.sourceCIDRs[0] like_regex "/0$")') -> -1 ELSE entry END AS slot OFFSET 0) s
            CROSS JOIN jsonb_array_elements(slot -> 'rules') rule) r) held
    GROUP BY interface, source, firewall, rule, run) r
CROSS JOIN LATERAL (
    SELECT nullif(r.rule #>> '{protocolConfig,protocol}', '') AS protocol,
           r.rule -> 'protocolConfig' -> lower(r.rule #>> '{protocolConfig,protocol}' COLLATE "C") AS settings) p
CROSS JOIN LATERAL (
    SELECT substring(p.settings ->> 'ports' FROM '^0*([0-9]{1,5})(?:-|$)')::integer AS low,
           substring(p.settings ->> 'ports' FROM '-0*([0-9]{1,5})$')::integer AS high) ports
WHERE o.projection = 'firewall' AND o.kind = 'IngressNodeFirewallNodeState';
COMMENT ON VIEW audit.firewall_rules IS 'One row per stretch when a rule was in force on a node. A null protocol matches all traffic. ports leaves out the end of a range, as the daemon does. Only the longest cidr that holds a source address is consulted, by rule_order, and a /0 holds the addresses of both families.';

CREATE VIEW audit.unprotected_nodes AS
SELECT n.cluster, n.name AS node, lower(judged.stretch) AS valid_from, upper(judged.stretch) AS valid_to
FROM (
    -- When the projection was on, and when it was waiting for a kind.
    SELECT c.cluster,
           (SELECT range_agg(stretch) FILTER (WHERE running) FROM (
                SELECT content -> 'settings' -> 'projections' ? 'firewall' AS running, tstzrange(at, lead(at) OVER (ORDER BY seq)) AS stretch
                FROM audit.control_records WHERE cluster = c.cluster AND op = 'settings') settings)
               * tstzmultirange(tstzrange(c.retained_from, NULL)) AS running,
           (SELECT coalesce(range_agg(stretch) FILTER (WHERE waiting), '{}') FROM (
                SELECT content -> 'frozen' ? 'firewall' AS waiting, tstzrange(at, lead(at) OVER (ORDER BY seq)) AS stretch
                FROM audit.control_records WHERE cluster = c.cluster) records) AS waiting
    FROM statusfold.clusters c OFFSET 0) projection
JOIN statusfold.subjects n ON n.cluster = projection.cluster AND n.role = 'object' AND n.api_group = '' AND n.kind = 'Node'
CROSS JOIN LATERAL unnest(
    (SELECT range_agg(stretch) FILTER (WHERE op = 'upsert') FROM (
         SELECT op, tstzrange(at, lead(at) OVER (ORDER BY seq)) AS stretch FROM statusfold.log WHERE subject_id = n.id) events)
    * projection.running
    - (SELECT coalesce(range_agg(tstzrange(v.valid_from, v.valid_to)), '{}')
       FROM audit.outputs o JOIN audit.output_versions v USING (output_id)
       WHERE o.cluster = n.cluster AND o.name = n.name AND o.kind = 'IngressNodeFirewallNodeState' AND o.projection = 'firewall'
           AND v.changed AND v.own_body @? '$.spec.interfaceIngressRules.*[*].rules[*]')) bare
-- A node that a snapshot brings has no rules until the wait is over, which says nothing about the node.
CROSS JOIN LATERAL (
    SELECT coalesce((SELECT bare - wait FROM unnest(projection.waiting) wait WHERE wait @> lower(bare) AND lower(wait) < lower(bare)), bare) AS stretch
    OFFSET 0) judged
WHERE NOT isempty(judged.stretch);
COMMENT ON VIEW audit.unprotected_nodes IS 'One row per stretch when a node existed and had no firewall rule at all, while the firewall projection was on.';

CREATE VIEW audit.policy_compliance AS
SELECT o.cluster, o.namespace, o.name, p.part AS managed_cluster, v.own_body ->> 'compliant' AS compliant,
       v.valid_from, later.at AS valid_to,
       CASE WHEN later.body_hash IS NOT NULL THEN 'changed'
            WHEN later.at IS NOT NULL THEN (
                SELECT CASE WHEN w.ended THEN 'deleted' WHEN w.notes @> '{"detail": {"disabled": true}}' THEN 'disabled' ELSE 'unplaced' END
                FROM audit.output_versions w WHERE w.output_id = o.output_id AND (w.valid_from, w.seq) <= (later.at, later.seq)
                ORDER BY w.valid_from DESC, w.seq DESC LIMIT 1)
       END AS end_reason,
       v.cause_seq, later.cause_seq AS end_cause_seq
FROM audit.outputs o
JOIN audit.parts p USING (output_id)
JOIN audit.output_versions v ON v.output_id = p.part_id
LEFT JOIN LATERAL (
    SELECT n.at, n.seq, n.cause_seq, n.body_hash FROM statusfold.versions n
    WHERE n.output_id = v.output_id AND (n.at, n.seq) > (v.valid_from, v.seq) ORDER BY n.at, n.seq LIMIT 1) later ON true
WHERE o.projection = 'placement' AND o.kind = 'Policy' AND NOT v.ended;
COMMENT ON VIEW audit.policy_compliance IS 'One row per stretch when a root Policy had one state on a managed cluster. compliant is null with no report. end_reason is changed, unplaced, disabled or deleted: only the first can be a repair.';
