// Package kube is statusfold's use of the Kubernetes API: finding kinds, following them, and electing a leader.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl accepts
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/statusfold/statusfold/internal/event"
)

const requestTimeout = 30 * time.Second

// Config is the flags that the watcher and the writer share.
type Config struct {
	Kubeconfig  string
	Cluster     string
	LeaderElect bool
}

// AddFlags declares the flags, and so sets the defaults.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: KUBECONFIG, ~/.kube/config, then in-cluster)")
	flags.StringVar(&c.Cluster, "cluster", "local", "the cluster's name in the log: a DNS label")
	flags.BoolVar(&c.LeaderElect, "leader-elect", true, "work only while holding a Lease in the kubeconfig's or the pod's namespace")
}

// Client reads one cluster.
type Client struct {
	config    Config
	component string
	rest      *rest.Config
	namespace string
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	catalog   catalog
	uid       atomic.Pointer[string]
}

// Connect loads the configuration. It sends no request.
func (c Config) Connect(component string) (*Client, error) {
	if err := event.CheckClusterName(c.Cluster); err != nil {
		return nil, fmt.Errorf("--cluster: %w", err)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	client := &Client{config: c, component: component}
	var err error
	if client.rest, err = loader.ClientConfig(); err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	if client.namespace, _, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	client.rest.UserAgent = "statusfold-" + component
	client.rest.QPS, client.rest.Burst = 100, 200
	client.rest.WarningHandler = rest.NoWarnings{}
	client.rest.Wrap(func(next http.RoundTripper) http.RoundTripper { return reportBreaks{next} })
	if client.dynamic, err = dynamic.NewForConfig(client.rest); err != nil {
		return nil, err
	}
	if client.metadata, err = metadata.NewForConfig(client.rest); err != nil {
		return nil, err
	}
	client.catalog.discovery, err = discovery.NewDiscoveryClientForConfig(client.withTimeout(requestTimeout))
	client.catalog.changed = make(chan struct{})
	return client, err
}

func (c *Client) withTimeout(timeout time.Duration) *rest.Config {
	config := rest.CopyConfig(c.rest)
	config.Timeout = timeout
	return config
}

// ForWrites returns a client with a rate limit of its own. A qps of 0 or less lifts it.
func (c *Client) ForWrites(qps float32, burst int) (dynamic.Interface, error) {
	config := c.withTimeout(requestTimeout)
	config.QPS, config.Burst = qps, burst
	if qps <= 0 {
		config.QPS = -1
	}
	return dynamic.NewForConfig(config)
}

// Identify learns the cluster's UID, and fails if the address later leads to another cluster.
func (c *Client) Identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespaces := schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	system, err := c.metadata.Resource(namespaces).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return err
	}
	uid := string(system.UID)
	if c.uid.CompareAndSwap(nil, &uid); c.UID() != uid {
		return event.NameTaken(c.config.Cluster)
	}
	return nil
}

// UID is that of the kube-system namespace. Call it once [Client.Identify] has succeeded.
func (c *Client) UID() string { return *c.uid.Load() }
