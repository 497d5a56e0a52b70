GOLANGCI_LINT ?= golangci-lint

.PHONY: run build test lint

# Starts the whole stack on local servers. ARGS go to "statusfold up".
run:
	go build -o bin/ ./cmd/statusfold
	exec bin/statusfold up $(ARGS)

build:
	go build -o bin/ ./cmd/...

# Never cached: the results depend on servers that Go's cache cannot see.
test:
	go test -race -count=1 -timeout 15m ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...
