//go:build e2e

package deploy_test

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/test/testenv/repo"
)

// This compiles the whole module again, under another version.
// The other modules come from this machine's cache, and ours from a git repository of the working tree.
func TestGoInstallFromGit(t *testing.T) {
	const module = "github.com/statusfold/statusfold"
	dir := t.TempDir()
	out := shell(t, dir, `
		export GOPROXY="file://$(go env GOMODCACHE)/cache/download" GOMODCACHE="$PWD/modules" GOBIN="$PWD" GOSUMDB=off GONOPROXY=`+module+`
		export GIT_CONFIG_GLOBAL="$PWD/gitconfig" GIT_ALLOW_PROTOCOL=file
		git config --global user.name test; git config --global user.email test@example.com
		git config --global "url.file://$PWD/origin.insteadOf" https://`+module+`
		git init -q origin
		git -C origin --work-tree="$SOURCE" add -A; git -C origin commit -qm release; git -C origin tag v0.9.9
		go install `+module+`/cmd/statusfold@v0.9.9
		./statusfold --version`, append(asTheImage, "SOURCE="+repo.Root(t))...)
	if !strings.HasSuffix(out, "statusfold version v0.9.9") {
		t.Errorf("got %q", out)
	}
	expectAnswerOnKubeconfig(t, dir, "./statusfold")
}
