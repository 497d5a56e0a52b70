// Command watcher publishes the changes of one Kubernetes cluster to NATS JetStream.
package main

import (
	"github.com/statusfold/statusfold/internal/pipeline/watch"
	"github.com/statusfold/statusfold/internal/platform/service"
)

func main() {
	const summary = "Publishes the changes of one Kubernetes cluster to NATS JetStream."
	service.Main(service.Command("watcher", summary, &watch.Config{}))
}
