// Command aggregator appends watchers' changes to the log in Postgres, and folds them into status.
package main

import (
	"github.com/statusfold/statusfold/internal/pipeline/aggregate"
	"github.com/statusfold/statusfold/internal/platform/service"
)

func main() {
	const summary = "Appends watchers' changes to the log in Postgres, and folds them into status."
	service.Main(service.Command("aggregator", summary, &aggregate.Config{}))
}
