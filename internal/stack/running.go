package stack

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// DefaultDir is the state folder, in the working directory.
const DefaultDir = ".statusfold"

const runningFile = "running.json"

// Running is how other commands reach a stack while it is up.
type Running struct {
	Cluster     string `json:"cluster"`
	PostgresURL string `json:"postgresURL"`
	NATSURL     string `json:"natsURL"`
}

// Find looks for a stack that was started in the working directory, or in one above it.
func Find() (running Running, found bool) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, DefaultDir, runningFile)); err == nil {
			return running, json.Unmarshal(text, &running) == nil
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return Running{}, false
}

func (r Running) save(dir string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, runningFile), text, 0o600)
}
