package e2e

import (
	"testing"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func TestHealthRules(t *testing.T) {
	t.Parallel()
	kube := testenv.WorkloadKube(t)
	kube.ApplyFS(t, deploy.CRDs)
	p := pipeline.Start(t, pipeline.Options{Kube: kube, Watcher: []string{"--observe=all", "--conditions="}, Writer: []string{"--write=all"}})
	const stateOf = `SELECT state, reason FROM audit.health WHERE kind = $1 AND name = 'rules' AND valid_to IS NULL`
	s := steps{t}

	s.run("all that a fresh cluster has is healthy", func(t *testing.T) {
		p.WaitFor(`SELECT count(DISTINCT kind) > 5 FROM audit.health`, nil, "true")
		p.WaitFor(`SELECT kind, name, state, reason, message FROM audit.health WHERE valid_to IS NULL AND state <> 'healthy'`, nil)
	})

	s.run("a rollout does not degrade a budget that allows no disruption", func(t *testing.T) {
		kube.Apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: rules, namespace: default}, spec: {replicas: 2, strategy: {type: Recreate},
  selector: {matchLabels: {app: rules}}, template: {metadata: {labels: {app: rules}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: rules, namespace: default}, spec: {minAvailable: 2, selector: {matchLabels: {app: rules}}}}`)
		p.WaitFor(stateOf, []any{"PodDisruptionBudget"}, "healthy WithinBudget")
		kube.Patch(t, "deployment", "default/rules", `{spec: {template: {metadata: {labels: {release: two}}}}}`)
		waitField(t, kube, "deployment", "default/rules", "{.status.observedGeneration} {.status.updatedReplicas} {.status.readyReplicas}", "2 2 2")
		p.Folded()
		p.WaitFor(stateOf, []any{"PodDisruptionBudget"}, "healthy WithinBudget")
		p.Expect(`SELECT kind, name, reason FROM audit.health WHERE state = 'degraded' AND namespace = 'default'`, nil)
	})

	s.run("a user's rule beats the built-in one, and says whether it compiles", func(t *testing.T) {
		kube.Apply(t, `{apiVersion: statusfold.io/v1alpha1, kind: HealthRule, metadata: {name: rules}, spec: {target: {apiGroup: policy, kind: PodDisruptionBudget},
  cases: [{when: 'self.status.disruptionsAllowed == 0', state: degraded, reason: BlocksDrains}]}}`)
		p.WaitFor(stateOf, []any{"PodDisruptionBudget"}, "degraded BlocksDrains")
		waitField(t, kube, "healthrule", "rules", condition("Ready", "status", "reason"), "True Active")
		kube.Patch(t, "healthrule", "rules", `{spec: {cases: [{when: 'self.(', state: degraded}]}}`)
		waitField(t, kube, "healthrule", "rules", condition("Ready", "status", "reason"), "False CompileError")
		p.WaitFor(stateOf, []any{"PodDisruptionBudget"}, "healthy WithinBudget")
		statusfold(t, p, "verify")
	})
}
