package faults

import (
	"bufio"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// gateway stands before an API server, and can answer as one does that is overloaded or has compacted its history.
type gateway struct {
	*httptest.Server
	// While throttling, requests get a 429. While expiring, a watch gets a 410 in place of its next event.
	throttling, expiring atomic.Bool
	throttled, expired   atomic.Int64
}

func newGateway(t *testing.T, config *rest.Config) *gateway {
	t.Helper()
	server, err := url.Parse(config.Host)
	ensure.OK(t, err)
	g, forward, quiet := &gateway{}, httputil.NewSingleHostReverseProxy(server), log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(config)
	ensure.OK(t, err)
	forward.FlushInterval, forward.ErrorLog, forward.ModifyResponse = -1, quiet, g.interceptWatch
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !g.throttling.Load() {
			forward.ServeHTTP(w, request)
			return
		}
		// A client repeats a request by itself only if it is told when, so both kinds are sent.
		if g.throttled.Add(1)%3 == 0 {
			w.Header().Set("Retry-After", "1")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusTooManyRequests)
		_ = json.NewEncoder(w).Encode(statusOf(apierrors.NewTooManyRequests("too many requests", 1)))
	}))
	g.EnableHTTP2, g.Config.ErrorLog = true, quiet
	g.StartTLS()
	t.Cleanup(func() { g.CloseClientConnections(); g.Close() })
	return g
}

func (g *gateway) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw})
}

func (g *gateway) interceptWatch(response *http.Response) error {
	if response.Request.URL.Query().Get("watch") != "true" || response.StatusCode != http.StatusOK ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return nil
	}
	body := response.Body
	reader, writer := io.Pipe()
	response.Body = reader
	go func() {
		defer body.Close()
		writer.CloseWithError(g.relayEvents(writer, bufio.NewReader(body)))
	}()
	return nil
}

func (g *gateway) relayEvents(to io.Writer, from *bufio.Reader) error {
	for {
		line, err := from.ReadBytes('\n')
		if err != nil {
			return err
		}
		if g.expiring.Load() {
			g.expired.Add(1)
			return json.NewEncoder(to).Encode(map[string]any{
				"type": "ERROR", "object": statusOf(apierrors.NewResourceExpired("too old resource version"))})
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}
