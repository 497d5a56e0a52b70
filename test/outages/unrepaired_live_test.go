//go:build e2e

package outages_test

import (
	"testing"

	"github.com/statusfold/statusfold/test/testenv/realcluster"
)

func TestPlatformOnRealKubelets(t *testing.T) { runUnrepaired(t, platformSet) }
func TestChainsOnRealKubelets(t *testing.T)   { runUnrepaired(t, chainsSet) }
func TestFieldOnRealKubelets(t *testing.T)    { runUnrepaired(t, fieldSet) }
func TestTicketsOnRealKubelets(t *testing.T)  { runUnrepaired(t, ticketsSet) }

func runUnrepaired(t *testing.T, set outageSet) {
	realcluster.Run(t, len(set.pools), func(c *realcluster.Cluster) {
		startApps(t, c, set, serveWebhook(t, "policy.webhook-loses-its-authority.svc", nil))
		breakForGood(t, c, set, nil)
	})
}
