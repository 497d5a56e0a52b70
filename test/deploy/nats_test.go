package deploy_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func natsURL(user string) string { return "tls://" + user + ":secret-of-" + user + "@nats:4222" }

// startDocumentedNATS runs deploy/nats/accounts.conf as the host "nats", and returns its CA.
func startDocumentedNATS(n *network) string {
	dir := n.t.TempDir()
	ensure.OK(n.t, local.ContainerCredentials{Dir: dir, UserKubeconfig: filepath.Join(dir, "unused")}.Write())
	config := strings.NewReplacer("/etc/nats/tls/tls.crt", dir+"/certificate.pem", "/etc/nats/tls/tls.key", dir+"/identity.pem").
		Replace(readFile(n.t, "deploy/nats/accounts.conf"))
	env := map[string]string{}
	for _, user := range []string{"aggregator", "listener", "paris", "osaka"} {
		env[strings.ToUpper(user)+"_PASSWORD"] = "secret-of-" + user
	}
	n.hosts = append(n.hosts, "nats")
	n.start(container{host: "nats", env: env, mounts: map[string]string{"/data": writeFiles(n.t, map[string]string{"nats.conf": config})},
		command: []string{"nats-server", "--config=/data/nats.conf", "--jetstream", "--store_dir=/data", "--port=4222", "--http_port=8222"}})
	n.await("nats", "8222", "/healthz")
	return string(ensure.Value(os.ReadFile(dir + "/certificate.pem"))(n.t))
}

func TestANATSUserHasOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	ca := writeFiles(t, map[string]string{"ca.crt": startDocumentedNATS(n)}) + "/ca.crt"
	urlOf := func(user string) string { return n.translate(container{}, natsURL(user)) }
	service := func(user string, options ...nats.Option) *bus.Conn {
		conn := ensure.Value(bus.Config{URL: urlOf(user), CA: ca}.Connect(user, slog.New(slog.DiscardHandler), options...))(t)
		t.Cleanup(conn.Close)
		testenv.Eventually(t, user+" is connected", conn.Connected)
		return conn
	}
	aggregator, osaka := service("aggregator"), service("osaka", nats.CustomInboxPrefix(bus.WatcherInbox("osaka")))
	ensure.OK(t, aggregator.EnsureStreams(t.Context(), bus.Limits{Replicas: 1, MessagesPerCluster: 10}))
	ensure.Value(osaka.Publish([]*nats.Msg{{Subject: bus.EventSubject("osaka"), Data: []byte("{}")}}))(t)

	refusals := make(chan error, 1)
	paris := ensure.Value(nats.Connect(urlOf("paris"), nats.RootCAs(ca), nats.CustomInboxPrefix(bus.WatcherInbox("paris")),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))(t)
	defer paris.Close()
	expectRefusal := func(subject string) {
		t.Helper()
		select {
		case err := <-refusals:
			if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: %v", subject, err)
			}
		case <-time.After(time.Minute):
			t.Fatalf("paris may use %s", subject)
		}
	}
	transitions := bus.TransitionSubject("osaka", "Node", "bad")
	for _, subject := range []string{bus.EventSubject("osaka"), bus.ControlSubject("osaka"), bus.WatcherInbox("osaka") + ".>", transitions, "_INBOX.>", ">"} {
		ensure.Value(paris.SubscribeSync(subject))(t)
		expectRefusal(subject)
	}
	for _, subject := range []string{bus.EventSubject("osaka"), bus.ControlSubject("osaka"), transitions,
		"$JS.API.STREAM.MSG.GET." + bus.EventStream, "$JS.API.STREAM.PURGE." + bus.EventStream} {
		ensure.OK(t, paris.Publish(subject, nil))
		expectRefusal(subject)
	}

	// JetStream answers in order, so the first answer has gone wherever it will by the time of the second.
	ensure.OK(t, paris.PublishRequest(bus.EventSubject("paris"), bus.EventSubject("osaka"), []byte("{}")))
	ensure.Value(paris.Request(bus.EventSubject("paris"), []byte("{}"), time.Minute))(t)
	ensure.Value(osaka.Publish([]*nats.Msg{{Subject: bus.EventSubject("osaka"), Data: []byte("{}")}}))(t)
	ensure.Same(t, "the stream", map[string]uint64{"paris": 2, "osaka": 2}, ensure.Value(aggregator.Backlog(t.Context()))(t))

	controls := ensure.Value(paris.SubscribeSync(bus.ControlSubject("paris")))(t)
	ensure.OK(t, paris.Flush())
	ensure.OK(t, aggregator.SendControl("paris", bus.Control{Epoch: "one"}))
	ensure.Value(controls.NextMsg(time.Minute))(t)

	if conn, err := nats.Connect(n.translate(container{}, "tls://nats:4222"), nats.RootCAs(ca)); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("with no password: %v", err)
	}
}
