package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// usePath sets PATH to a folder of shell scripts, and returns it. Postgres's user can reach it.
func usePath(t *testing.T, scripts map[string]string) string {
	dir, err := os.MkdirTemp("/tmp", "statusfold-path-") // t.TempDir is closed to other users
	ensure.OK(t, err)
	t.Cleanup(func() { ensure.OK(t, os.RemoveAll(dir)) })
	ensure.OK(t, os.Chmod(dir, 0o755))
	for name, script := range scripts {
		ensure.OK(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	for _, name := range []string{"mkdir", "cp"} {
		path, err := exec.LookPath(name)
		ensure.OK(t, err)
		ensure.OK(t, os.Symlink(path, filepath.Join(dir, name)))
	}
	t.Setenv("PATH", dir)
	return dir
}

func TestPostgresOnPathMustBeRecent(t *testing.T) {
	for version, usable := range map[string]bool{"14.9": false, "15.18 (Debian 15.18-0)": true, "19beta1": true} {
		t.Run(version, func(t *testing.T) {
			dir := usePath(t, map[string]string{"postgres": "", "initdb": "echo 'initdb (PostgreSQL) " + version + "'"})
			path, err := local.Tools{Dir: dir}.Path(t.Context(), "postgres")
			if usable && path != filepath.Join(dir, "postgres") {
				t.Errorf("got %q, %v, want the one on PATH", path, err)
			}
			if !usable && (err == nil || !strings.Contains(err.Error(), "install micromamba, mamba or conda")) {
				t.Errorf("got %q, %v, want to be told what to install", path, err)
			}
		})
	}
}

func TestInstallationIsRetriedAndThenShared(t *testing.T) {
	// The first run fails half-way. The sixth argument is the prefix.
	dir := usePath(t, map[string]string{"conda": `
		mkdir "$6" "$6/bin" && cp "$0" "$6/bin/etcd" || exit
		[ -e "$0.runs" ] || { echo run >"$0.runs"; echo "no network"; exit 1; }
		echo run >>"$0.runs"`})
	tools := local.Tools{Dir: filepath.Join(dir, "tools")}
	if _, err := tools.Path(t.Context(), "etcd"); err == nil || !strings.Contains(err.Error(), "no network") {
		t.Fatalf("got %v, want the installer's complaint", err)
	}

	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := tools.Path(t.Context(), "etcd")
			return err
		})
	}
	ensure.OK(t, group.Wait())
	runs, err := os.ReadFile(filepath.Join(dir, "conda.runs"))
	ensure.OK(t, err)
	if string(runs) != "run\nrun\n" {
		t.Errorf("the installer's runs were %q, want the failed one and one more", runs)
	}
}
