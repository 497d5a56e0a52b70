// Command writer compares computed status with one Kubernetes cluster and, with --write, writes it.
package main

import (
	"github.com/statusfold/statusfold/internal/service"
	"github.com/statusfold/statusfold/internal/write"
)

func main() {
	const summary = "Compares computed status with one Kubernetes cluster and, with --write, writes it."
	service.Main(service.Command("writer", summary, &write.Config{}))
}
