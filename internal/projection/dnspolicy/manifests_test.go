package dnspolicy_test

import (
	"cmp"
	"fmt"
	"strings"
)

// policy is a DNSPolicy's manifest. By default it is the v1 policy web, on the Gateway edge.
type policy struct {
	name, version, section string
	day                    int
	// metadata and spec are further fields.
	metadata, spec string
}

func (p policy) String() string {
	created := "null"
	if p.day > 0 {
		created = fmt.Sprintf("'2026-01-%02dT00:00:00Z'", p.day)
	}
	return fmt.Sprintf("{apiVersion: kuadrant.io/%s, kind: DNSPolicy, metadata: {name: %s, namespace: shop, creationTimestamp: %s, %s},"+
		" spec: {targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: edge, sectionName: %q}, %s}}",
		cmp.Or(p.version, "v1"), cmp.Or(p.name, "web"), created, p.metadata, p.section, p.spec)
}

const terminating = "deletionTimestamp: '2026-02-01T00:00:00Z'"

// gateway is edge's manifest. Its listener api has routes, www has none, and raw has routes but no hostname.
func gateway(addresses ...string) string {
	var values []string
	for _, address := range addresses {
		values = append(values, fmt.Sprintf("{value: %q}", address))
	}
	return "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge, namespace: shop}," +
		" spec: {listeners: [{name: api, hostname: api.example.com}, {name: www, hostname: www.example.com}, {name: raw}]}," +
		" status: {addresses: [" + strings.Join(values, ", ") + "]," +
		" listeners: [{name: api, attachedRoutes: 1}, {name: www, attachedRoutes: 0}, {name: raw, attachedRoutes: 1}]}}"
}

var edge = gateway("192.0.2.10")

// record is a DNSRecord's manifest. By default web controls it, with no UID.
type record struct{ name, namespace, owner, host, status string }

func (r record) String() string {
	return fmt.Sprintf("{apiVersion: kuadrant.io/v1alpha1, kind: DNSRecord, metadata: {name: %s, namespace: %s, ownerReferences: [{%s}]},"+
		" spec: {rootHost: %q}, status: {%s}}",
		r.name, cmp.Or(r.namespace, "shop"), cmp.Or(r.owner, ownedByWeb), r.host, r.status)
}

const ownedByWeb = "kind: DNSPolicy, name: web, controller: true"

// conditions takes each as Type=Status.
func conditions(pairs ...string) string {
	var list []string
	for _, pair := range pairs {
		conditionType, status, _ := strings.Cut(pair, "=")
		list = append(list, fmt.Sprintf("{type: %s, status: %q}", conditionType, status))
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

func reporting(name string, pairs ...string) string {
	return record{name: name, status: conditions(pairs...)}.String()
}
