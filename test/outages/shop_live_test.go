//go:build e2e

package outages_test

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/realcluster"
)

const injectSidecar = `[{"op": "add", "path": "/spec/containers/-",
	"value": {"name": "mesh-proxy", "image": "registry.example/mesh/proxy:2.4.0"}}]`

// Twenty copies of the shop break at once, each in its own way. Nothing is repaired.
func TestShopOnRealKubelets(t *testing.T) {
	realcluster.Run(t, len(shopPools), func(c *realcluster.Cluster) {
		serveAPIWithoutTLS(t, c)
		startApps(t, c, shopSet, serveWebhook(t, realcluster.ControlPlane, []byte(injectSidecar)))
		breakForGood(t, c, shopSet, harmlessEdits)
	})
}

// serveAPIWithoutTLS lets BusyBox call the API server. It adds no credentials: a Pod sends its own token.
func serveAPIWithoutTLS(t *testing.T, c *realcluster.Cluster) {
	config := rest.AnonymousClientConfig(c.Config())
	proxy := httputil.NewSingleHostReverseProxy(ensure.Value(url.Parse(config.Host))(t))
	proxy.Transport = ensure.Value(rest.TransportFor(config))(t)
	// nc closes its half of the connection after the request, which would cancel the call.
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		proxy.ServeHTTP(w, request.WithContext(t.Context()))
	})}
	listener := ensure.Value(net.Listen("tcp", realcluster.ControlPlane+":8001"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}
