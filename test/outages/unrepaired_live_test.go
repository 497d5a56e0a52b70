//go:build e2e

package outages_test

import (
	"testing"

	"github.com/statusfold/statusfold/test/testenv/realcluster"
)

func TestPlatformOnRealKubelets(t *testing.T) {
	realcluster.Run(t, len(platformPools), func(c *realcluster.Cluster) {
		startApps(t, c, platformPools, platformOutages, serveWebhook(t, "policy.webhook-loses-its-authority.svc", nil))
		recorded := breakForGood(t, c, platformOutages, nil, platformRecordingFile)
		judgeUnrepaired(t, platformOutages, recorded).allowMisses(platformMissesFile)
	})
}

func TestChainsOnRealKubelets(t *testing.T) {
	realcluster.Run(t, len(chainPools), func(c *realcluster.Cluster) {
		startApps(t, c, chainPools, chainsAndLifecycles, "")
		recorded := breakForGood(t, c, chainsAndLifecycles, nil, chainsRecordingFile)
		judgeUnrepaired(t, chainsAndLifecycles, recorded).allowMisses(chainsMissesFile)
	})
}
