package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

// EmbeddedNATS is a server with JetStream inside this process. It listens on loopback, and its URL holds a token.
type EmbeddedNATS struct {
	URL    string
	server *natsserver.Server
}

// EmbedNATS starts a server that keeps its streams in dir.
func EmbedNATS(dir string, log *slog.Logger) (*EmbeddedNATS, error) {
	token := rand.Text()
	server, err := natsserver.NewServer(&natsserver.Options{Host: loopback, Port: natsserver.RANDOM_PORT,
		Authorization: token, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return nil, err
	}
	logger := natsLogger{log, make(chan error, 1)}
	server.SetLogger(logger, false, false)
	server.Start()
	select {
	case err = <-logger.fatal:
	default:
		if server.ReadyForConnections(startTimeout) {
			return &EmbeddedNATS{URL: fmt.Sprintf("nats://%s@%s", token, server.Addr()), server: server}, nil
		}
		err = errors.New("it does not take connections")
	}
	server.Shutdown()
	return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
}

// Close stops the server.
func (n *EmbeddedNATS) Close() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

type natsLogger struct {
	log   *slog.Logger
	fatal chan error
}

func (natsLogger) Noticef(string, ...any)              {}
func (natsLogger) Debugf(string, ...any)               {}
func (natsLogger) Tracef(string, ...any)               {}
func (l natsLogger) Warnf(format string, args ...any)  { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l natsLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l natsLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
