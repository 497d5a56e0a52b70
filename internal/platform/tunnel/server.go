// Package tunnel carries a reader's Postgres session through the API server's service proxy, for
// "kubectl statusfold". Commands so run on the user's machine, with its files, time zone and terminal.
//
// The proxy does not say who is calling, and other Pods can reach the same port. So a caller
// must show a token, which it reads from a Secret: RBAC decides both steps.
package tunnel

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// tokenHeader is not Authorization, which the API server removes.
	tokenHeader = "X-Statusfold-Token"
	protocol    = "postgres"
	// mostSessions leaves the role some connections for the web pages.
	mostSessions  = 24
	shortestToken = 16
	greetingTime  = 10 * time.Second
)

// Server logs each caller in to Postgres, so that none needs a password.
type Server struct {
	// TokenFile is read at each call, so that a new token needs no restart.
	TokenFile string
	// Connect opens a session as a role that may only read.
	Connect func(context.Context) (*pgconn.PgConn, error)
	Log     *slog.Logger
}

// Handler fails if the token cannot be used.
func (s Server) Handler() (http.Handler, error) {
	sessions := make(chan struct{}, mostSessions)
	_, err := s.token()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := s.token()
		if err != nil || subtle.ConstantTimeCompare([]byte(token), []byte(r.Header.Get(tokenHeader))) != 1 {
			http.Error(w, "the token is not the one that this Pod has: after a change, the Pod needs a minute to see it", http.StatusUnauthorized)
			return
		}
		select {
		case sessions <- struct{}{}:
			defer func() { <-sessions }()
			s.serve(w, r)
		default:
			http.Error(w, fmt.Sprintf("%d sessions are open, which is the limit", mostSessions), http.StatusTooManyRequests)
		}
	}), err
}

func (s Server) token() (string, error) {
	content, err := os.ReadFile(s.TokenFile)
	token := strings.TrimSpace(string(content))
	if err == nil && len(token) < shortestToken {
		err = fmt.Errorf("%s has fewer than %d characters", s.TokenFile, shortestToken)
	}
	return token, err
}

func (s Server) serve(w http.ResponseWriter, r *http.Request) {
	conn, err := s.Connect(r.Context())
	var database *pgconn.HijackedConn
	if err == nil {
		database, err = conn.Hijack()
	}
	if err != nil {
		s.Log.Warn("cannot open a session for kubectl", "error", err)
		http.Error(w, "it cannot log in to Postgres: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer database.Conn.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	if greet(caller, database) == nil {
		splice(caller, database.Conn)
	}
}

// greet switches protocols, and answers the caller's start-up as Postgres has answered ours.
func greet(caller net.Conn, database *pgconn.HijackedConn) error {
	if err := caller.SetDeadline(time.Now().Add(greetingTime)); err != nil {
		return err
	}
	if _, err := io.WriteString(caller, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err != nil {
		return err
	}
	backend := pgproto3.NewBackend(caller, caller)
	first, err := backend.ReceiveStartupMessage()
	if err != nil {
		return err
	}
	if _, starts := first.(*pgproto3.StartupMessage); !starts {
		return fmt.Errorf("a session starts with %T", first)
	}
	backend.Send(&pgproto3.AuthenticationOk{})
	for name, value := range database.ParameterStatuses {
		backend.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	backend.Send(&pgproto3.ReadyForQuery{TxStatus: database.TxStatus})
	if err := backend.Flush(); err != nil {
		return err
	}
	return caller.SetDeadline(time.Time{})
}

// splice copies both ways until either side ends, and closes both.
func splice(a, b io.ReadWriteCloser) {
	pour := func(to, from io.ReadWriteCloser) {
		_, _ = io.Copy(to, from) // each end sees its own error
		to.Close()
		from.Close()
	}
	go pour(a, b)
	pour(b, a)
}
