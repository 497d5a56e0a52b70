//go:build e2e

package outages_test

import (
	"testing"

	"github.com/statusfold/statusfold/test/testenv/realcluster"
)

func TestPlatformOnRealKubelets(t *testing.T) {
	realcluster.Run(t, len(platformPools), func(c *realcluster.Cluster) {
		startApps(t, c, platformPools, allPlatformOutages, serveWebhook(t, "policy.webhook-loses-its-authority.svc", nil))
		recorded := breakForGood(t, c, allPlatformOutages, nil, platformRecordingFile)
		judgeUnrepaired(t, allPlatformOutages, recorded).allowMisses(platformMissesFile)
	})
}
