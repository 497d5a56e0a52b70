package kube

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/statusfold/statusfold/internal/service"
)

// Lead waits for the cluster to answer, then runs work whenever this process is the
// active one, until ctx ends or work fails. work must return when its context ends.
func (c *Client) Lead(ctx context.Context, health *service.Health, log *slog.Logger, work func(context.Context) error) error {
	_ = health.Await(ctx, Part, c.Identify) // fails only when ctx ends
	if !c.config.LeaderElect && ctx.Err() == nil {
		return work(ctx)
	}
	leases, err := coordination.NewForConfig(c.withTimeout(5 * time.Second))
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // only for people who read the Lease
	lock := &reportingLock{health: health, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.namespace, Name: "statusfold-" + c.component + "-" + c.config.Cluster},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}}
	for ctx.Err() == nil && err == nil {
		log.Info("waiting for the Lease", "lease", lock.Describe())
		err = term(ctx, lock, work)
	}
	return err
}

// Part is the name under which [Client.Lead] reports its problems.
const Part = "Kubernetes"

// term waits for the Lease, works while it lasts, and gives it up only after work has returned.
func term(ctx context.Context, lock resourcelock.Interface, work func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() { defer close(ended); elector.Run(campaign) }()
	defer func() { resign(); <-ended }()

	select {
	case <-ctx.Done():
		return nil
	case leading := <-elected:
		working, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(leading, stop)()
		return work(working)
	}
}

// reportingLock keeps a process that can never get the Lease from passing for a healthy standby.
type reportingLock struct {
	resourcelock.Interface
	health *service.Health
}

func (l *reportingLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if !apierrors.IsNotFound(err) {
		l.health.Set(Part, err)
	}
	return record, raw, err
}

func (l *reportingLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Create(ctx, record)
	if !apierrors.IsAlreadyExists(err) {
		l.health.Set(Part, err)
	}
	return err
}

func (l *reportingLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Update(ctx, record)
	if !apierrors.IsConflict(err) {
		l.health.Set(Part, err)
	}
	return err
}
