package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/ui/cli"
)

// oneRelease is what a chart leaves in a cluster. Only the instance label tells it from the chart's other releases.
const oneRelease = `
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "NAME", "namespace": "shop", "labels": LABELS},
	"spec": {"selector": LABELS, "ports": [{"port": 80}]}}
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "NAME", "namespace": "shop"},
	"spec": {"selector": {"matchLabels": LABELS}, "minAvailable": 1}, "status": {"desiredHealthy": 1, "expectedPods": 1}}
{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "NAME", "namespace": "shop", "labels": LABELS},
	"spec": {"replicas": 1, "selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}, "spec": SPEC}},
	"status": {"replicas": 1}}
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "NAME-0", "namespace": "shop", "labels": LABELS,
	"ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "NAME", "controller": true}]}, "spec": SPEC,
	"status": {"phase": "Pending", "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "InvalidImageName"}}}]}}`

// BenchmarkAnswersOnManyReleases judges a namespace of 30 failing releases of one chart, and one of 300.
func BenchmarkAnswersOnManyReleases(b *testing.B) {
	sizes := []int{30, 300}
	inputs, samples := make([]strings.Builder, len(sizes)), make([][]time.Duration, len(sizes))
	for size, releases := range sizes {
		input := &inputs[size]
		for i := range releases {
			name := fmt.Sprint("cache-", i)
			labels := `{"app.kubernetes.io/name": "cache", "app.kubernetes.io/instance": "` + name + `"}`
			spec := `{"containers": [{"name": "main", "image": "Cache", "ports": [{"containerPort": 80}]}]}`
			input.WriteString(strings.NewReplacer("NAME", name, "LABELS", labels, "SPEC", spec).Replace(oneRelease))
		}
	}
	for b.Loop() {
		for size, releases := range sizes {
			var answer strings.Builder
			started := time.Now()
			cli.Run(b.Context(), []string{"get", "-f", "-", "-A"}, strings.NewReader(inputs[size].String()), &answer, b.Output())
			samples[size] = append(samples[size], time.Since(started))
			if degraded := strings.Count(answer.String(), "degraded"); degraded < 2*releases {
				b.Fatalf("only %d objects are degraded:\n%.2000s", degraded, &answer)
			}
		}
	}
	few, many := slices.Min(samples[0]), slices.Min(samples[1])
	ratio := float64(many) / float64(few)
	b.ReportMetric(ratio, "times")
	if ratio > 12 {
		b.Errorf("get -f took %s and %s", few, many)
	}
}
