-- +goose Up

CREATE VIEW audit.node_state_versions AS
SELECT o.cluster, o.namespace, o.name AS node, v.at AS valid_from, v.seq, o.output_id, v.body_hash, v.notes_hash
FROM audit.outputs o
JOIN statusfold.versions v ON v.output_id = o.output_id
WHERE o.projection = 'firewall' AND o.kind = 'IngressNodeFirewallNodeState';
COMMENT ON VIEW audit.node_state_versions IS 'One row per version of a node''s firewall, with null hashes where it ends. Versions with equal hashes have the same rules, so that only one of them need be read from audit.output_versions.';

SELECT statusfold.scope_views();
