IMG ?= localhost/webhookset:dev
CONFIG ?= config/default
CONTAINER_TOOL ?= docker
KUBECTL ?= kubectl
UNDEPLOY_SECONDS ?= 300
# The end-to-end tests mostly wait, so they run on more control planes than a small machine has cores.
JOBS ?= 4
# Those control planes are short-lived, and spend less time collecting garbage this way.
GOGC ?= 300
export IMG CONFIG

BIN := node_modules/.bin
MODULES := node_modules/.package-lock.json
BUNDLE := dist/webhookset.js
OWNED := mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,secrets

.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: help demo dev build generate format lint verify binaries tools test test-unit test-e2e test-load test-cluster \
	test-package chaos bench snapshot image deploy undeploy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: build ## Show a WebhookSet at work on a throwaway control plane
	@$(BIN)/tsx hack/demo.ts

dev: build ## Run the demo and stay up until Ctrl-C
	@$(BIN)/tsx hack/demo.ts --stay

build: $(BUNDLE) ## Bundle the command into dist/

generate: $(MODULES) ## Rewrite the files that derive from src/api and config
	$(BIN)/tsx hack/generate.ts

format: $(MODULES) ## Format the code
	$(BIN)/prettier --write --log-level warn .

lint: $(MODULES) ## Run ESLint and the type checker
	$(BIN)/eslint --max-warnings 0 .
	$(BIN)/tsc
	$(BIN)/tsc --project examples/widget-operator

verify: lint ## Lint, and check the formatting, the generated files, the chart and the workflow
	$(BIN)/prettier --check .
	$(BIN)/tsx hack/generate.ts --check
	helm=$$($(BIN)/tsx hack/fetch-tool.ts helm) && "$$helm" lint --strict --quiet config/chart
	$(BIN)/tsx hack/verify-chart.ts
	actionlint=$$($(BIN)/tsx hack/fetch-tool.ts actionlint) && "$$actionlint" .github/workflows/*.yaml

binaries: $(MODULES) ## Fetch etcd and Kubernetes (K8S_VERSION) and print their folder
	@$(BIN)/tsx hack/control-plane/fetch.ts

tools: $(MODULES) ## Fetch Helm (HELM_VERSION), Flux and actionlint and print their paths
	@$(BIN)/tsx hack/fetch-tool.ts helm flux actionlint

test: build binaries test-unit test-e2e test-load ## Run the unit, end-to-end and load tests

test-unit: build ## Run the tests that need no API server
	$(BIN)/mocha 'test/unit/**/*.test.ts'

test-e2e: build binaries ## Run the tests on a throwaway control plane
	GOGC=$(GOGC) $(BIN)/mocha --require test/support/hooks.ts --parallel --jobs $(JOBS) 'test/e2e/**/*.test.ts'

# One at a time: they fill the cores, and their calls have the API server's deadlines.
test-load: build binaries ## Hold a replica to its memory limit under floods
	$(BIN)/mocha --require test/support/hooks.ts 'test/load/*.test.ts'

test-package: binaries ## Install the package elsewhere, from a tarball and from git, and run it
	$(BIN)/mocha --require test/support/hooks.ts 'test/package/*.test.ts'

test-cluster: build binaries ## Test real pods in the kubeconfig's context CONTEXT
	$(BIN)/mocha 'test/cluster/*.test.ts' $(ARGS)

chaos: build binaries ## Inject faults under load
	$(BIN)/tsx test/chaos/main.ts

bench: build binaries ## Run the benchmarks, or ONLY=name,name
	$(BIN)/tsx bench/main.ts $(ONLY) $(ARGS)

snapshot: binaries ## Record the built-in schemas from an API server
	$(BIN)/tsx hack/snapshot.ts

image: ## Build the container image IMG
	$(CONTAINER_TOOL) build --tag "$$IMG" .

# A throwaway overlay sets the image, so no tracked file changes.
deploy: ## Install CONFIG with the image IMG into kubectl's current cluster
	@case "$$IMG" in '' | *[!A-Za-z0-9._:/@-]*) printf 'IMG is not an image name: %s\n' "$$IMG" >&2; exit 2 ;; esac
	@mkdir -p .cache && overlay=$$(mktemp -d .cache/deploy.XXXXXX) && trap 'rm -rf "$$overlay"' EXIT && \
	config=$$(cd "$$CONFIG" && pwd) && ln -s "$$config" "$$overlay/config" && \
	printf '%s\n' 'resources: [config]' 'patches:' '- target: {kind: Deployment, name: webhookset}' \
		"  patch: '- {op: replace, path: /spec/template/spec/containers/0/image, value: \"$$IMG\"}'" \
		> "$$overlay/kustomization.yaml" && \
	$(KUBECTL) apply --kustomize "$$overlay"

# A conversion's finalizer needs the operator, and the garbage collector needs the CRD.
undeploy: ## Delete every grant and set, wait, then delete the operator and the CRDs
	@# Under a grant, the operator would bring a tenant's WebhookSet back.
	crd=$$($(KUBECTL) get crd webhookgrants.webhookset.dev --ignore-not-found --output name) && \
	if [ -n "$$crd" ]; then $(KUBECTL) delete webhookgrants.webhookset.dev --all --timeout $(UNDEPLOY_SECONDS)s; fi
	crd=$$($(KUBECTL) get crd webhooksets.webhookset.dev --ignore-not-found --output name) && \
	if [ -n "$$crd" ]; then $(KUBECTL) delete webhooksets.webhookset.dev --all --timeout $(UNDEPLOY_SECONDS)s; fi
	@# Not `kubectl wait`: Kubernetes 1.30 sends an empty list of policies without `items`, which trips it.
	@optional=$$($(KUBECTL) api-resources --api-group admissionregistration.k8s.io --output name | \
		sed -n 's/^mutatingadmissionpolic/,&/p' | tr -d '\n'); \
	for second in $$(seq $(UNDEPLOY_SECONDS)); do \
		left=$$($(KUBECTL) get $(OWNED)$$optional --all-namespaces --selector 'webhookset.dev/set,!webhookset.dev/keep' --no-headers --ignore-not-found) || exit; \
		[ -n "$$left" ] || exit 0; sleep 1; \
	done; printf 'The sets are gone, but these remain:\n%s\n' "$$left" >&2; exit 1
	@# Their Namespaces own these, so they would outlast an operator that is down.
	$(KUBECTL) delete validatingadmissionpolicybindings,validatingadmissionpolicies --selector webhookset.dev/tenant
	@# The pods go before their RBAC, so that they can hand in their Leases.
	$(KUBECTL) delete --kustomize "$$CONFIG" --selector app.kubernetes.io/component=manager --cascade=foreground \
		--ignore-not-found --timeout $(UNDEPLOY_SECONDS)s
	$(KUBECTL) delete --kustomize "$$CONFIG" --ignore-not-found --timeout $(UNDEPLOY_SECONDS)s

$(MODULES): package-lock.json
	npm install --no-save --ignore-scripts --no-audit --no-fund
	@touch $@

# The folders are listed too, so that deleting a file rebuilds.
$(BUNDLE): $(MODULES) package.json $(wildcard tsconfig*.json) hack/build.ts $(shell find src)
	npm run --silent build
