package kube_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/kube"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// lossy drops all that is written to it once it is cut.
type lossy struct {
	io.Writer
	cut *atomic.Bool
}

func (l lossy) Write(chunk []byte) (int, error) {
	if l.cut.Load() {
		return len(chunk), nil
	}
	return l.Writer.Write(chunk)
}

func TestALossThatOnlyAPingShowsIsDatedFromBeforeIt(t *testing.T) {
	t.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", "1")
	t.Setenv("HTTP2_PING_TIMEOUT_SECONDS", "1")
	config := rest.CopyConfig(testenv.Kube(t).Config())
	upstream, listener := ensure.Value(url.Parse(config.Host))(t).Host, ensure.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	var cut atomic.Bool
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", upstream); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(lossy{client, &cut}, server); _ = client.Close() }()
			}
		}
	}()
	config.Host = "https://" + listener.Addr().String()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	ensure.OK(t, local.WriteKubeconfig(kubeconfig, config, "default"))
	client := ensure.Value(kube.Config{Kubeconfig: kubeconfig, Cluster: "local"}.Connect("test"))(t)

	var cutAt time.Time
	ctx, stop := context.WithCancelCause(t.Context())
	kube.Follower[bool]{Resource: event.Resource{GroupKind: configMaps}, Namespace: "default", Lost: stop,
		Keep:    func(kube.Object) bool { return true },
		Changed: func(event.Key, kube.Object, bool) {},
		Listed: func(*kube.API, []bool) {
			cutAt = time.Now()
			cut.Store(true)
			_ = listener.Close()
		},
	}.Run(ctx, client)
	if lost, dated := errors.AsType[kube.LostError](context.Cause(ctx)); !dated || lost.Since.After(cutAt) {
		t.Errorf("it was cut at %s, and lost since %s: %v", cutAt, lost.Since, context.Cause(ctx))
	}
}
