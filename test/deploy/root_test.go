package deploy_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/statusfold/statusfold/deploy/image"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

const testVersion = "0.0.0-test"

// scratch holds the unpacked image, and links that run its statusfold under other names.
var scratch string

func imageRoot() string { return filepath.Join(scratch, "root") }
func binDir() string    { return filepath.Join(imageRoot(), image.BinDir) }
func aliasDir() string  { return filepath.Join(scratch, "aliases") }

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "statusfold-image-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var (
	building    sync.Mutex
	builtDigest string
)

// unpackedImage runs "make image" for this machine and unpacks the result, once, and returns its digest.
// Other programs do the compressing, which would take many minutes under the race detector.
func unpackedImage(t *testing.T) string {
	building.Lock()
	defer building.Unlock()
	if builtDigest == "" {
		made := shell(t, repo.Root(t), "make --silent image PLATFORMS=linux/"+runtime.GOARCH+" VERSION="+testVersion+" DIST="+scratch, asTheImage...)
		shell(t, scratch, `tar xf image_*.tar; mkdir -m 755 root; for layer in *.tar.gz; do tar xzpf "$layer" -C root; done`)
		ensure.OK(t, os.Mkdir(aliasDir(), 0o755))
		for _, alias := range []string{local.NATSProcessName, "kubectl-statusfold"} {
			ensure.OK(t, os.Symlink(filepath.Join(binDir(), "statusfold"), filepath.Join(aliasDir(), alias)))
		}
		builtDigest = made[strings.LastIndex(made, "@")+1:]
	}
	return builtDigest
}

// confined returns a command that sees only the image and its mounts, under a random UID that has no
// account and whose home it cannot read. It can write only to mounts that are empty.
func confined(t *testing.T, args []string, mounts map[string]string) *exec.Cmd {
	root := ensure.Value(os.MkdirTemp(scratch, "container-"))(t)
	ensure.OK(t, os.Chmod(root, 0o755))
	ensure.OK(t, filepath.WalkDir(imageRoot(), func(path string, entry fs.DirEntry, err error) error {
		if copied := root + strings.TrimPrefix(path, imageRoot()); err == nil && entry.IsDir() {
			err = os.MkdirAll(copied, 0o755)
		} else if err == nil {
			err = os.Link(path, copied)
		}
		return err
	}))
	for path, source := range mounts {
		ensure.OK(t, os.CopyFS(root+path, os.DirFS(source)))
		if len(ensure.Value(os.ReadDir(source))(t)) == 0 {
			ensure.OK(t, os.Chmod(root+path, 0o777))
		}
	}
	ensure.OK(t, os.Mkdir(root+"/root", 0o700))

	uid := 1_000_000_000 + rand.IntN(1_000_000)
	cmd := &exec.Cmd{Path: "/" + image.BinDir + "/" + args[0], Args: args, Dir: "/", Env: append([]string{"HOME=/root"}, image.Config.Env...),
		SysProcAttr: &syscall.SysProcAttr{Chroot: root, Pdeathsig: syscall.SIGKILL, Credential: &syscall.Credential{Uid: uint32(uid)}}}
	if attributes := cmd.SysProcAttr; os.Geteuid() != 0 {
		// Others may change their root and UID only in a user namespace, where they still own the files.
		attributes.Cloneflags, attributes.Credential.NoSetGroups = syscall.CLONE_NEWUSER, true
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Getegid(), Size: 1}}
	}
	return cmd
}
