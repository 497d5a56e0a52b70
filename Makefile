GOLANGCI_LINT ?= golangci-lint

.PHONY: run build test soak lint manifests

# Starts the whole stack on local servers. ARGS go to "statusfold up".
run:
	go build -o bin/ ./cmd/statusfold
	exec bin/statusfold up $(ARGS)

build:
	go build -o bin/ ./cmd/...

# Never cached: the results depend on servers that Go's cache cannot see.
test:
	go test -race -count=1 -timeout 15m ./...

# Rounds of random faults on real processes. Services' logs stay in .statusfold/_artifacts.
SEED ?= 1
SEEDS ?= 20
soak:
	mkdir -p .statusfold
	go test -count=1 -timeout 0 -v -artifacts -outputdir $(CURDIR)/.statusfold ./test/faults -run '^TestFaults$$' -seed $(SEED) -seeds $(SEEDS) $(ARGS)

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...

# Renders the chart into deploy/manifests. "make test" checks that they are current.
manifests:
	go test -count=1 ./test/deploy -run TestManifestsAreCurrent -update

# Prints the first table of docs/performance.md. It wants a quiet Linux machine.
.PHONY: bench
bench: build
	go test ./test/bench -run '^$$' -bench . -benchtime 1x -timeout 1h
