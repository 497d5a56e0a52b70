//go:build e2e

package outages_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
	"github.com/statusfold/statusfold/test/testenv/realcluster"
	"github.com/statusfold/statusfold/test/testenv/recording"
)

var record = flag.Bool("record", false, "replace the recordings in testdata")

const (
	// calm is how long everything runs well before the outages, and after them.
	calm = 10 * time.Second
	// broken covers the default --patience and --incident-after, and the eviction of a dead Node's Pods.
	broken = 6*time.Minute + 15*time.Second
)

func TestOutagesOnRealKubelets(t *testing.T) {
	realcluster.Run(t, len(pools), func(c *realcluster.Cluster) { runOutages(t, c) })
}

// runOutages has all the outages happen at once, as the answers must also keep them apart.
func runOutages(t *testing.T, c *realcluster.Cluster) {
	startApps(t, c, repairedSet, serveWebhook(t, "policy.webhook-scaled-to-zero.svc", nil))
	recorder := recording.Record(t, c.Config())
	p := pipeline.New(t, pipeline.Options{Kube: c.Cluster, Watcher: watcherFlags})
	p.Aggregator.Start()
	p.Watcher.Start()
	p.Watcher.WaitReady()
	time.Sleep(calm)

	repairIsDue := time.After(broken)
	takeSteps(t, c, outages, "break", func(o outage) []step { return o.steps })
	<-repairIsDue
	recorder.Mark(repairMark)
	takeSteps(t, c, outages, "repair", func(o outage) []step { return o.repair })
	awaitApps(t, c)
	time.Sleep(calm)
	recorded := recorder.Stop()
	if *record {
		recorded.Save(t, repairedSet.recordingFile())
	}
	p.Folded()

	j := &judge{t: t, outages: outages, postgresURL: p.PostgresURL, repaired: recorded.Time(repairMark)}
	j.allowMisses(repairedSet.missesFile())
}

// breakForGood records and judges the outages, each followed by the same further steps, and repairs nothing.
func breakForGood(t *testing.T, c *realcluster.Cluster, set outageSet, further []step) {
	recorder := recording.Record(t, c.Config())
	time.Sleep(2 * calm)

	timeIsUp := time.After(broken + time.Minute)
	takeSteps(t, c, set.outages, "break", func(o outage) []step { return slices.Concat(o.steps, further) })
	<-timeIsUp
	recorder.KeepEveryLog()
	// Questions are asked for a whole second.
	time.Sleep(time.Second)
	recorder.Mark(repairMark)
	time.Sleep(time.Second)
	recorded := recorder.Stop()
	if *record {
		recorded.Save(t, set.recordingFile())
	}
	t.Log(c.Kubectl(t, "get", "pods", "--all-namespaces"))
	judgeUnrepaired(t, set.outages, recorded).allowMisses(set.missesFile())
}

// allowMisses fails at a miss that a file does not list.
// Timing differs from run to run, so only the replay holds a known miss to its exact faults.
func (j *judge) allowMisses(file string) {
	known := knownMisses(j.t, file)
	for _, result := range j.judgeAll() {
		if len(result.faults) > 0 && known[result.name] == "" {
			j.t.Error(result)
		}
	}
}

func startApps(t *testing.T, c *realcluster.Cluster, set outageSet, caBundle string) {
	c.Registry.AddPrograms(t, os.DirFS("testdata/programs"))
	for i, pool := range set.pools {
		c.Kubectl(t, "label", "node", fmt.Sprint("node-", i+1), "pool="+pool)
	}
	for _, o := range set.outages {
		c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+o.name+"}}")
		for _, manifest := range o.running {
			c.Apply(t, strings.NewReplacer("NAMESPACE", o.name, "CA_BUNDLE", caBundle).Replace(manifest))
		}
	}
	awaitApps(t, c)
}

// awaitApps waits until each workload has just the Pods that it wants, and they are ready.
func awaitApps(t *testing.T, c *realcluster.Cluster) {
	testenv.EventuallyWithin(t, 8*time.Minute, "the apps to run", func() error {
		for kind, fields := range map[string][]string{
			"deployments":  {"spec.replicas", "status.replicas", "status.updatedReplicas", "status.readyReplicas"},
			"statefulsets": {"spec.replicas", "status.updatedReplicas", "status.readyReplicas"},
			"daemonsets":   {"status.desiredNumberScheduled", "status.updatedNumberScheduled", "status.numberReady"},
		} {
			for _, workload := range c.List(t, kind, "") {
				var counts []int64
				for _, field := range fields {
					count, _, _ := unstructured.NestedInt64(workload.Object, strings.Split(field, ".")...)
					counts = append(counts, count)
				}
				if counts[0] == 0 || slices.Min(counts) != slices.Max(counts) {
					return fmt.Errorf("%s/%s has %v %v", workload.GetNamespace(), workload.GetName(), fields, counts)
				}
			}
		}
		return nil
	})
}

// takeSteps takes those of all outages side by side.
func takeSteps(t *testing.T, c *realcluster.Cluster, outages []outage, phase string, stepsOf func(outage) []step) {
	var taking sync.WaitGroup
	for i, o := range outages {
		taking.Go(func() {
			// With more at once, the controllers fall behind the steps, and the API server drops watches.
			const atOnce, interval = 50, 20 * time.Second
			time.Sleep(time.Duration(i/atOnce) * interval)
			steps := stepsOf(o)
			if len(steps) == 0 {
				return
			}
			t.Run(phase+" "+o.name, func(t *testing.T) {
				for _, step := range steps {
					step.take(t, c, o.name)
				}
			})
		})
	}
	taking.Wait()
	if t.Failed() {
		t.Fatalf("could not %s everything", phase)
	}
}

// serveWebhook admits everything, with a JSON patch if there is one. It returns its certificate, in base64.
func serveWebhook(t *testing.T, host string, patch []byte) string {
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	ensure.OK(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{ensure.Value(tls.X509KeyPair(certificate, key))(t)}}
	listener := ensure.Value(tls.Listen("tcp", realcluster.ControlPlane+":8443", config))(t)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if patch != nil {
			review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server reports a failure
	})}
	// A connection must not outlive the Pod that carries it.
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return base64.StdEncoding.EncodeToString(certificate)
}

func (s step) take(t *testing.T, c *realcluster.Cluster, namespace string) {
	switch {
	case s.kubectl != nil:
		args := []string{"--namespace=" + namespace}
		for _, arg := range s.kubectl {
			args = append(args, strings.ReplaceAll(arg, "NAMESPACE", namespace))
		}
		c.Kubectl(t, args...)
	case s.manifest != "":
		c.Apply(t, strings.ReplaceAll(s.manifest, "NAMESPACE", namespace))
	case s.cutPower != "":
		c.CutPower(t, s.cutPower)
	case s.restorePower != "":
		c.RestorePower(s.restorePower)
	case s.admit != "":
		c.Registry.Admit(s.admit)
	case s.refuse != "":
		c.Registry.Refuse(s.refuse)
	default:
		time.Sleep(s.pause)
	}
}
