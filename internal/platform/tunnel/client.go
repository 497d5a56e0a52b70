package tunnel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// label marks the tunnel's Service, and holds the cluster's name in the log. The token's Secret has the Service's name.
	label            = "statusfold.io/kubectl"
	usualNamespace   = "statusfold"
	requestTime      = 20 * time.Second
	askForPermission = "ask to be bound to the Role that the chart made for kubectl, in statusfold's namespace"
)

// PostgresURL is what to open with [Client.Dial]. Its parts are not used.
const PostgresURL = "postgres://kubectl@127.0.0.1/statusfold?sslmode=disable&connect_timeout=20"

// Client reaches one installed statusfold.
type Client struct {
	// Cluster is the name that the installation has for its own cluster.
	Cluster string

	http                *http.Client
	url, token, service string
}

// Find looks in a namespace or, if that is empty, in the usual one and then in all.
func Find(ctx context.Context, config *rest.Config, namespace string) (*Client, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"} // HTTP/2 cannot switch protocols
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, err := typedcore.NewForConfigAndClient(config, client)
	if err != nil {
		return nil, err
	}
	service, err := findService(ctx, core, namespace)
	if err != nil {
		return nil, err
	}
	secret, err := core.Secrets(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read statusfold's token: %w", withAdvice(err))
	}
	url := core.RESTClient().Get().Namespace(service.Namespace).Resource("services").Name(service.Name).SubResource("proxy").Suffix("session").URL()
	return &Client{Cluster: service.Labels[label], http: client, url: url.String(),
		token: strings.TrimSpace(string(secret.Data["token"])), service: service.Namespace + "/" + service.Name}, nil
}

func findService(ctx context.Context, core typedcore.CoreV1Interface, namespace string) (*corev1.Service, error) {
	marked := metav1.ListOptions{LabelSelector: label}
	found, err := core.Services(cmp.Or(namespace, usualNamespace)).List(ctx, marked)
	if namespace == "" && (apierrors.IsForbidden(err) || err == nil && len(found.Items) == 0) {
		found, err = core.Services("").List(ctx, marked)
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("cannot look for statusfold: %w\nIf that namespace is not %q, also give --statusfold-namespace", withAdvice(err), usualNamespace)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the API server: %w", err)
	case len(found.Items) == 0:
		return nil, errors.New("found no Service labelled " + label + ": install the chart with mode=compact, or with serve.enabled and " +
			"serve.kubectl. For a member cluster, give the hub's --context and the member's --cluster")
	case len(found.Items) > 1:
		return nil, fmt.Errorf("statusfold is installed in %s and in %s: choose with --statusfold-namespace", found.Items[0].Namespace, found.Items[1].Namespace)
	}
	return &found.Items[0], nil
}

func withAdvice(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %s", err, askForPermission)
	}
	return err
}

// Dial opens a session. It is a pgconn.DialFunc.
func (c *Client) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}, tokenHeader: {c.token}}
	response, err := c.http.Do(request) // splice closes the body
	if err != nil {
		return nil, Error{fmt.Errorf("no answer from Service %s through the API server, which must be able to reach its Pod's port: %w", c.service, err)}
	}
	stream, switched := response.Body.(io.ReadWriteCloser)
	if !switched {
		defer response.Body.Close()
		return nil, Error{c.explain(response)}
	}
	// The pipe supplies the deadlines that pgx cancels with.
	near, far := net.Pipe()
	go splice(far, stream)
	return near, nil
}

// Error says why the tunnel did not open, with no need of what pgx wraps around it.
type Error struct{ error }

func (c *Client) explain(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status is answer enough
	var status metav1.Status
	switch {
	case json.Unmarshal(body, &status) != nil:
		return fmt.Errorf("statusfold at Service %s answered %s: %s", c.service, response.Status, strings.TrimSpace(string(body)))
	case status.Reason == metav1.StatusReasonForbidden:
		return fmt.Errorf("%s: %s", status.Message, askForPermission)
	}
	return fmt.Errorf("the API server cannot reach Service %s: %s: see that its Pod is running, and that no firewall lies between them", c.service, status.Message)
}
