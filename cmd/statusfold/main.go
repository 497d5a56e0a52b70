// Command statusfold shows what an object's status is, what it was, and why.
package main

import (
	"context"
	"os"

	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/ui/cli"
)

func main() {
	go service.PaceCollector(context.Background())
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
