# Each target installs what it is missing, and says so. docs/contributing/testing.md has the details.

# Debian puts nats-server outside an ordinary user's PATH.
export PATH := $(PATH):/usr/sbin

TEST_PACKAGES := ffmpeg kcat nats-server
FUZZTIME ?= 30s
# The tests of brokers mostly wait, so a package more than there are cores keeps those busy. Vet is left to lint.
TEST_JOBS := $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

.PHONY: help demo test test-all test-wide test-large soak fuzz lint bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]/ && NF == 2 { printf "make %-11s %s\n", $$1, $$2 }' Makefile

demo: ## Filter a generated video on the best device, and write pipeline.png
	@scripts/need device
	go run ./examples/pipeline -demo

# Much of a first run is Go's compiler, which a higher GOGC makes a fifth faster.
test: ## Run a short suite on the best device
	@scripts/need device $(TEST_PACKAGES)
	GOGC=400 go test -short -count=1 -vet=off -p $(TEST_JOBS) $$(go list ./... | grep -vE '/(bench|crash|gpucheck)')

test-all: ## Run the tests on every runtime, platform and broker; RUNS="intel race" picks, RUNS=-intel drops
	@scripts/need $(TEST_PACKAGES) gcc libc6-dev libclblast1
	scripts/test-all $(RUNS)

test-wide: ## Run the runtimes, platforms and brokers that CI has no time for
	@$(MAKE) --no-print-directory test-all RUNS=wide

test-large: ## Test a buffer of over 4 GiB
	@scripts/need device
	go test ./flow -run TestLarge -large

soak: ## Check random programs, code and pipelines against models in Go, and kill 1,000 workers, for about half an hour
	@scripts/need device nats-server
	go test ./internal/proof -run TestSoak -soak 10m -timeout 20m
	go test ./flow/ops -run TestRandomCode -seeds 40
	go test ./stage/records -run 'TestRandom|ReadBack' -seeds 300
	go test ./stage/agg -run TestRandom -seeds 250
	go test ./stage -run 'TestRandom.*Pipelines' -soak 150s -timeout 15m
	go test ./stage/internal/crash -run RandomKills -kills 1000 -timeout 20m

fuzz: ## Run each fuzz target for FUZZTIME (30s)
	@scripts/need device
	scripts/fuzz $(FUZZTIME)

lint: ## Check format, vet, linters, cross-compilation and the exported API
	scripts/lint

bench: ## Measure against the baselines
	scripts/bench

dist: ## Build the tests, benchmarks and examples for a host without Go
	scripts/dist
