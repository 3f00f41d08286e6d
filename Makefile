# docs/development.md describes these targets and their settings.
.PHONY: demo unit test check releases bench

INSTALLED := node_modules/.package-lock.json
TSX := node --import tsx

demo: $(INSTALLED)
	@$(TSX) e2e/demo/main.ts

unit: $(INSTALLED)
	node_modules/.bin/vitest run --project unit $(TESTS)

test: $(INSTALLED)
	node_modules/.bin/vitest run $(TESTS)

check: $(INSTALLED)
	npm run --silent format:check
	npm run --silent lint
	npm run --silent typecheck

releases: $(INSTALLED)
	@$(TSX) e2e/releases/statuses.ts "$(or $(STATUSES),$(CORPUS)/../health/statuses.jsonl)"
	@$(TSX) e2e/releases/main.ts "$(CORPUS)"
	@$(TSX) e2e/releases/lost-manifests.ts "$(CORPUS)"

bench: $(INSTALLED)
	@$(TSX) e2e/bench/main.ts

# A linked node_modules belongs to another checkout, and `npm ci` would empty it.
$(INSTALLED): package-lock.json
	@test -L node_modules || npm ci --ignore-scripts --no-audit --no-fund >&2
