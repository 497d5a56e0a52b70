// Command writer compares computed status with one Kubernetes cluster and, with --write, writes it.
package main

import (
	"github.com/statusfold/statusfold/internal/pipeline/write"
	"github.com/statusfold/statusfold/internal/platform/service"
)

func main() {
	const summary = "Compares computed status with one Kubernetes cluster and, with --write, writes it."
	service.Main(service.Command("writer", summary, &write.Config{}))
}
