package kube_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// behindProxy returns a client whose requests pass through handle, which calls forward for the real answer.
func behindProxy(t *testing.T, cluster *testenv.Cluster, handle func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc)) *kube.Client {
	upstream, err := url.Parse(cluster.Config().Host)
	ensure.OK(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(cluster.Config())
	ensure.OK(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy.ServeHTTP) }))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	ensure.OK(t, local.WriteKubeconfig(kubeconfig, &rest.Config{Host: server.URL}, "default"))
	client, err := kube.Config{Kubeconfig: kubeconfig, Cluster: "local"}.Connect("test")
	ensure.OK(t, err)
	return client
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// calls has what a follower was told.
type calls struct {
	t      *testing.T
	told   chan string
	listed map[event.Key]*unstructured.Unstructured
}

func follow(t *testing.T, client *kube.Client, kind event.GroupKind, namespace string, typed bool) *calls {
	c := &calls{t: t, told: make(chan string, 1000)}
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	t.Cleanup(func() { cancel(); following.Wait() })
	following.Go(func() {
		kube.Follower[*unstructured.Unstructured]{Resource: event.Resource{GroupKind: kind}, Namespace: namespace, Typed: typed,
			Keep: kube.Object.DeepCopy,
			Listed: func(_ *kube.API, objects []*unstructured.Unstructured) {
				c.listed = map[event.Key]*unstructured.Unstructured{}
				for _, object := range objects {
					c.listed[kind.Key(object.GetNamespace(), object.GetName())] = object
				}
				c.told <- "listed"
			},
			Changed: func(key event.Key, _ kube.Object, _ bool) { c.told <- "changed " + key.Name },
			Lost:    func(cause error) { c.told <- cause.Error() },
		}.Run(ctx, client)
	})
	c.expect("listed")
	return c
}

func (c *calls) expect(want string) {
	c.t.Helper()
	testenv.EventuallyEqual(c.t, want, true, func() bool { return len(c.told) > 0 })
	if got := <-c.told; got != want {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}
