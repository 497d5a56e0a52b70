package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/service"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// API is a kind in one version, as the cluster serves it.
type API struct {
	Kind       event.GroupKind
	Resource   schema.GroupVersionResource
	Singular   string
	ShortNames []string
	Namespaced bool
	HasStatus  bool
}

// deniedError is a failure that waiting will not cure.
type deniedError struct{ error }

// Denied reports whether the API server forbids a kind or has none such, as opposed to being out of reach.
func Denied(err error) bool {
	_, denied := errors.AsType[deniedError](err)
	return denied || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// catalog lets the followers that start together share one discovery.
type catalog struct {
	discovery *discovery.DiscoveryClient

	mu      sync.Mutex
	fetched time.Time
	last    listing

	changedMu sync.Mutex
	changed   chan struct{}
}

// listing has each group's versions in order of preference, and the groups that did not answer.
type listing struct {
	apis   []API
	failed map[string]error
}

func (c *Client) discover(ctx context.Context) (listing, error) {
	asked := time.Now()
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	if c.catalog.fetched.After(asked) {
		return c.catalog.last, nil
	}
	started := time.Now()
	if err := c.Identify(ctx); err != nil {
		return listing{}, err
	}
	groups, lists, err := c.catalog.discovery.ServerGroupsAndResourcesWithContext(ctx)
	found := listing{failed: map[string]error{}}
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version, cause := range partial.Groups {
			found.failed[version.Group] = fmt.Errorf("discovery of %s failed: %w", version, cause)
		}
	} else if err != nil {
		return listing{}, err
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			found.apis = append(found.apis, apisOf(group.Name, version.Version, resources[version.GroupVersion])...)
		}
	}
	c.catalog.fetched, c.catalog.last = started, found
	return found, nil
}

func apisOf(group, version string, resources []metav1.APIResource) []API {
	var apis []API
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		apis = append(apis, API{
			Kind:     event.GroupKind{Group: group, Kind: r.Kind},
			Resource: schema.GroupVersionResource{Group: group, Version: version, Resource: r.Name},
			Singular: r.SingularName, ShortNames: r.ShortNames, Namespaced: r.Namespaced,
			HasStatus: slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" }),
		})
	}
	return apis
}

// resolve finds a kind's best version. It returns nil only when the API server
// says that the CRD does not exist: absence from discovery alone proves nothing.
func (c *Client) resolve(ctx context.Context, resource event.Resource) (*API, error) {
	if resource.GroupKind == (event.GroupKind{Kind: "Secret"}) {
		return nil, deniedError{errors.New("statusfold never reads Secrets")}
	}
	found, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	// A version that did not answer may be the better one.
	if err := found.failed[resource.Group]; err != nil {
		return nil, err
	}
	versions := resource.Versions
	if len(versions) == 0 {
		versions = []string{""}
	}
	for _, version := range versions {
		for i, api := range found.apis {
			if api.Kind == resource.GroupKind && (version == "" || version == api.Resource.Version) {
				return &found.apis[i], nil
			}
		}
	}
	missing := deniedError{fmt.Errorf("the cluster does not serve %s", strings.TrimSpace(resource.String()+" "+strings.Join(versions, " or ")))}
	if resource.Builtin || resource.Plural == "" || !strings.Contains(resource.Group, ".") {
		return nil, missing
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := resource.Plural + "." + resource.Group
	_, err = c.metadata.Resource(crds).Get(ctx, name, metav1.GetOptions{})
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil, fmt.Errorf("%s, although its CRD exists", missing.Error())
	// A proxy's 404, or that of a server still starting, names no object.
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name:
		return nil, nil
	}
	return nil, err
}

// Named finds a resource as kubectl names it, or returns nil if the cluster has none such.
func (c *Client) Named(ctx context.Context, name string) (*API, error) {
	found, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	resource, group, _ := strings.Cut(strings.ToLower(name), ".")
	for i, api := range found.apis {
		inGroup := group == "" || group == api.Kind.Group || group == strings.TrimSuffix(api.Resource.Version+"."+api.Kind.Group, ".")
		if inGroup && (resource == api.Resource.Resource || resource == api.Singular ||
			resource == strings.ToLower(api.Kind.Kind) || slices.Contains(api.ShortNames, resource)) {
			return &found.apis[i], nil
		}
	}
	return nil, found.failed[group]
}

// CRDsChanged returns a channel that closes at the next change to any CRD, while [Client.WatchCRDs] runs.
func (c *Client) CRDsChanged() <-chan struct{} {
	c.catalog.changedMu.Lock()
	defer c.catalog.changedMu.Unlock()
	return c.catalog.changed
}

// WatchCRDs runs until ctx ends. It only shortens waits, so its failures are of no consequence.
func (c *Client) WatchCRDs(ctx context.Context) {
	for going := true; going; going = service.Sleep(ctx, 5*time.Second, nil) {
		// Any version will do. The latest is one that a server on an older etcd can wait for in vain.
		changes, err := c.metadata.Resource(crds).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			continue
		}
		for range changes.ResultChan() {
			// Discovery follows a CRD by a moment, and CRDs come in bunches.
			service.Sleep(ctx, 200*time.Millisecond, nil)
			for drained := false; !drained; {
				select {
				case _, open := <-changes.ResultChan():
					drained = !open
				case <-time.After(50 * time.Millisecond):
					drained = true
				}
			}
			c.catalog.changedMu.Lock()
			close(c.catalog.changed)
			c.catalog.changed = make(chan struct{})
			c.catalog.changedMu.Unlock()
		}
		changes.Stop()
	}
}
