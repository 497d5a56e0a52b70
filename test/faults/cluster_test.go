package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const (
	nodeStates = "ingressnodefirewallnodestates"
	firewalls  = "ingressnodefirewalls"
	// guarded starts the name of each node that some firewall selects at all times.
	guarded = "guarded-"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: RequestResponse
    verbs: [create, update, patch, delete]
    resources: [{group: ingressnodefirewall.openshift.io, resources: [` + nodeStates + `]}]
`

// cluster is an API server that logs each write to a node state. Unlike a watch, that log outlasts a crash or a restore.
type cluster struct {
	*testenv.Cluster
	auditLog string
}

// startServer returns a throwaway server that ends with the test.
func startServer[S io.Closer](t *testing.T, start func(context.Context, local.Options) (S, error), args ...string) S {
	t.Helper()
	options := testenv.Options(t)
	options.Args = args
	server, err := start(t.Context(), options)
	ensure.OK(t, err)
	t.Cleanup(func() { ensure.OK(t, server.Close()) })
	return server
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	ensure.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	auditLog := writeFile(t, "")
	kube := startServer(t, local.StartKube,
		"--audit-policy-file="+writeFile(t, auditPolicy), "--audit-log-path="+auditLog, "--audit-log-maxsize=10000")
	client, err := local.NewClient(kube.Config())
	ensure.OK(t, err)
	c := &cluster{Cluster: &testenv.Cluster{Kube: kube, Client: client}, auditLog: auditLog}
	c.InstallCRDs(t, "dnspolicy", "firewall", "placement")
	c.ApplyFS(t, deploy.CRDs)
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+testenv.FirewallNamespace+"}}")
	return c
}

// behindProxy returns a proxy to the API server, and a kubeconfig that uses it and also trusts those certificates.
func (c *cluster) behindProxy(t *testing.T, trusted ...byte) (link *proxy, kubeconfig string) {
	t.Helper()
	config, kubeconfig := c.Config(), writeFile(t, "")
	link, config.Host = newProxy(t, config.Host)
	config.CAData = slices.Concat(config.CAData, trusted)
	ensure.OK(t, local.WriteKubeconfig(kubeconfig, config, "default"))
	return link, kubeconfig
}

func (c *cluster) nodeState(t *testing.T, node string) *unstructured.Unstructured {
	t.Helper()
	return c.Get(t, nodeStates, testenv.FirewallNamespace+"/"+node)
}

// guard returns a check that, from now on, no guarded node's state is deleted or left without rules.
func (c *cluster) guard(t *testing.T) func() error {
	t.Helper()
	before, err := os.Stat(c.auditLog)
	ensure.OK(t, err)
	return func() error {
		log, err := os.ReadFile(c.auditLog)
		if err != nil {
			return err
		}
		var problems []error
		for line := range bytes.Lines(log[before.Size():]) {
			var write auditedWrite
			// A line may be half written, or cut short by kill -9.
			if json.Unmarshal(line, &write) == nil && strings.HasPrefix(write.ObjectRef.Name, guarded) && write.opensNode() {
				problems = append(problems, fmt.Errorf("%s left %s open, by a %s at %s", write.UserAgent, write.ObjectRef.Name, write.Verb, write.StageTimestamp))
			}
		}
		return errors.Join(problems...)
	}
}

type auditedWrite struct {
	Verb, UserAgent, StageTimestamp string
	ObjectRef                       struct{ Name string }
	ResponseStatus                  struct{ Code int }
	ResponseObject                  struct {
		Kind string
		Spec struct {
			InterfaceIngressRules map[string][]struct{ Rules []json.RawMessage }
		}
	}
}

func (w *auditedWrite) opensNode() bool {
	// The garbage collector patches only metadata, and asks for no more in reply.
	if w.Verb == "patch" && w.ResponseObject.Kind == "PartialObjectMetadata" {
		return false
	}
	rules := 0
	for _, entry := range w.ResponseObject.Spec.InterfaceIngressRules["eth0"] {
		rules += len(entry.Rules)
	}
	return w.ResponseStatus.Code/100 == 2 && (w.Verb == "delete" || rules == 0)
}

func node(name, labels string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}\n", name, labels)
}

func firewall(name, labels string, order, port int) string {
	return fmt.Sprintf(`---
apiVersion: ingressnodefirewall.openshift.io/v1alpha1
kind: IngressNodeFirewall
metadata: {name: %s}
spec:
  nodeSelector: {matchLabels: {%s}}
  interfaces: [eth0]
  ingress:
    - sourceCIDRs: [10.0.0.0/8]
      rules: [{order: %d, action: Allow, protocolConfig: {protocol: TCP, tcp: {ports: %d}}}]
`, name, labels, order, port)
}
