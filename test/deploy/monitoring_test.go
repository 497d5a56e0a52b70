package deploy_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const alertsFile = "deploy/chart/files/alerts.yaml"

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func alerts(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	ensure.OK(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// panels returns the dashboard's queries as recording rules.
func panels(t *testing.T) (rules []rule) {
	var dashboard struct{ Panels []struct{ Targets []rule } }
	ensure.OK(t, json.Unmarshal([]byte(readFile(t, "deploy/chart/files/dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{Record: "panel", Expr: strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return rules
}

func TestPromtool(t *testing.T) {
	t.Parallel()
	dashboard := ensure.Value(json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": panels(t)}}}))(t)
	dir := writeFiles(t, map[string]string{"dashboard.yaml": string(dashboard),
		"prometheus.yaml": readFile(t, "deploy/compose/prometheus.yaml"), "alerts.yaml": readFile(t, alertsFile)})
	run(t, nil, "promtool", "check", "rules", alertsFile, dir+"/dashboard.yaml")
	run(t, nil, "promtool", "check", "config", dir+"/prometheus.yaml")
	run(t, nil, "promtool", "test", "rules", "test/deploy/testdata/alerts.yaml")
}

func TestEachAlertHasAnEntryAndATest(t *testing.T) {
	t.Parallel()
	var names, documented []string
	cases := readFile(t, "test/deploy/testdata/alerts.yaml")
	for _, rule := range alerts(t) {
		if names = append(names, rule.Alert); !strings.Contains(cases, `alertname="`+rule.Alert+`"`) {
			t.Errorf("no case makes %s fire", rule.Alert)
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Statusfold[A-Z]\w+)$`).FindAllStringSubmatch(readFile(t, "docs/operations.md"), -1) {
		documented = append(documented, heading[1])
	}
	ensure.Same(t, "the alerts in docs/operations.md", names, documented)
}

// metric is a family that a service served.
type metric struct {
	service, kind string
	labels        []string
}

func parseMetrics(t *testing.T, scrapes map[string]string) map[string]metric {
	served := map[string]metric{}
	for service, text := range scrapes {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		for name, family := range ensure.Value(parser.TextToMetricFamilies(strings.NewReader(text)))(t) {
			m := metric{service: service, kind: strings.ToLower(family.GetType().String())}
			for _, label := range family.GetMetric()[0].GetLabel() {
				m.labels = append(m.labels, label.GetName())
			}
			served[name] = m
		}
	}
	return served
}

var (
	// metricName leaves out functions and labels, none of which starts so.
	metricName = regexp.MustCompile(`\b(?:statusfold|process|go)_\w+`)
	labelUse   = regexp.MustCompile(`by \(([^)]+)\)|(\w+)(?:=~|!=|=)"|\$labels\.(\w+)`)
)

func expectQueriesServed(t *testing.T, served map[string]metric) {
	for _, rule := range append(alerts(t), panels(t)...) {
		names, labels := metricName.FindAllString(rule.Expr, -1), []string{"job"}
		if len(names) == 0 && !strings.Contains(rule.Expr, "(up{") {
			t.Errorf("%s names no metric of ours", rule.Expr)
		}
		for _, name := range names {
			m, found := served[name]
			if family, isBucket := strings.CutSuffix(name, "_bucket"); isBucket {
				m, found, labels = served[family], served[family].kind == "histogram", append(labels, "le")
			}
			if labels = append(labels, m.labels...); !found {
				t.Errorf("%s is not served: %s", name, rule.Expr)
			}
		}
		for _, use := range labelUse.FindAllStringSubmatch(rule.Expr+rule.Annotations["summary"], -1) {
			for label := range strings.SplitSeq(use[1]+use[2]+use[3], ", ") {
				if !slices.Contains(labels, label) {
					t.Errorf("no metric has the label %s: %s", label, rule.Expr)
				}
			}
		}
	}
	perObject := maps.Clone(served)
	maps.DeleteFunc(perObject, func(_ string, m metric) bool { return !slices.Contains(m.labels, "name") })
	ensure.Same(t, "the metrics that name objects", []string{"statusfold_unhealthy"}, slices.Collect(maps.Keys(perObject)))
}
