package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/service"
)

const (
	pageSize     = 250
	watchSeconds = 600
	// CRDPoll is how long a new CRD can go unnoticed where CRDs cannot be watched.
	CRDPoll = 30 * time.Second
)

// Follower receives one kind's objects, from one goroutine. Unlike an informer's
// handler, it is told whenever it may be missing changes, and every list that it
// gets is a consistent read: an informer goes silently deaf after an etcd restore.
type Follower[T any] struct {
	Resource event.Resource
	// Namespace is "" for all.
	Namespace string
	// Keep reduces an object of a list to what is worth holding.
	Keep func(*unstructured.Unstructured) T
	// Listed gives all objects, once the watch behind them is open. api is nil if the kind is not served.
	Listed func(api *API, objects map[event.Key]T)
	// Changed gives one change after Listed.
	Changed func(key event.Key, object *unstructured.Unstructured, deleted bool)
	// Lost says that nothing is known until the next Listed.
	Lost func(cause error)
}

// Run follows the kind until ctx ends.
func (f Follower[T]) Run(ctx context.Context, c *Client) {
	const longestRetry = 5 * time.Second
	retry := service.Backoff(longestRetry)
	for absent := false; ; {
		crdsChanged, started := c.CRDsChanged(), time.Now()
		api, err := c.resolve(ctx, f.Resource)
		if api != nil {
			// From now on, the loss of its CRD can be told from a failure.
			f.Resource.Plural = api.Resource.Resource
			err = f.listAndWatch(ctx, c, api)
		}
		if ctx.Err() != nil {
			return
		}
		delay := CRDPoll
		if err != nil {
			f.Lost(err)
			if time.Since(started) > longestRetry {
				retry = service.Backoff(longestRetry)
			}
			delay = retry()
		} else if !absent {
			f.Listed(nil, map[event.Key]T{})
		}
		absent = err == nil
		if !service.Sleep(ctx, delay, crdsChanged) {
			return
		}
	}
}

func (f Follower[T]) key(object *unstructured.Unstructured) event.Key {
	return f.Resource.Key(object.GetNamespace(), object.GetName())
}

// listAndWatch returns only with the reason why it had to stop.
func (f Follower[T]) listAndWatch(ctx context.Context, c *Client, api *API) error {
	objects, version, err := f.list(ctx, c, api)
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", api.Resource.Resource, err)
	}
	for {
		changes, err := c.dynamic.Resource(api.Resource).Namespace(f.Namespace).Watch(ctx,
			metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))})
		if err != nil {
			return fmt.Errorf("cannot watch %s: %w", api.Resource.Resource, err)
		}
		if objects != nil {
			f.Listed(api, objects)
			objects = nil
		}
		opened, from := time.Now(), version
		if version, err = f.forward(changes, version); err == nil {
			if version == from && time.Since(opened) < time.Second {
				err = errors.New("it was closed at once")
			} else {
				err = f.checkResumable(ctx, c, api, version)
			}
		}
		if err != nil {
			return fmt.Errorf("the watch of %s ended: %w", api.Resource.Resource, err)
		}
	}
}

func (f Follower[T]) list(ctx context.Context, c *Client, api *API) (objects map[event.Key]T, version string, err error) {
	objects = map[event.Key]T{}
	// No resourceVersion asks for a consistent read. Pages keep whole objects from piling up.
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		paging, cancel := context.WithTimeout(ctx, 2*requestTimeout)
		page, err := c.dynamic.Resource(api.Resource).Namespace(f.Namespace).List(paging, options)
		cancel()
		if err != nil {
			return nil, "", err
		}
		for i := range page.Items {
			key := f.key(&page.Items[i])
			objects[key] = f.Keep(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, page.GetResourceVersion(), nil
		}
	}
}

// forward passes changes on until the watch closes, and returns the last resourceVersion.
func (f Follower[T]) forward(changes watch.Interface, version string) (string, error) {
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, ok := change.Object.(*unstructured.Unstructured)
		if !ok || change.Type == watch.Error {
			err := apierrors.FromObject(change.Object)
			if strings.Contains(err.Error(), errBroken.Error()) {
				err = errBroken // client-go has passed it off as the server's
			}
			return "", err
		}
		version = object.GetResourceVersion()
		if change.Type != watch.Bookmark {
			f.Changed(f.key(object), object, change.Type == watch.Deleted)
		}
	}
	return version, nil
}

// checkResumable tells a watch that timed out, or was dropped for being slow, from one whose
// server shut down. A watch from a resourceVersion that a restore has undone would stay silent.
func (f Follower[T]) checkResumable(ctx context.Context, c *Client, api *API, version string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	now, err := c.metadata.Resource(api.Resource).Namespace(f.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	if order, err := resourceversion.CompareResourceVersion(now.ResourceVersion, version); err != nil || order < 0 {
		return errors.New("the cluster's resourceVersion went backwards")
	}
	best, err := c.resolve(ctx, f.Resource)
	if err == nil && (best == nil || best.Resource != api.Resource || best.HasStatus != api.HasStatus) {
		return errors.New("its CRD changed")
	}
	return err
}
