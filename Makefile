PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo shop test lint docs wheel bench pictures

demo: $(VENV)/.base
	$(BIN)/bestarm analyze examples/data/checkout.csv
	@echo
	$(BIN)/bestarm analyze examples/data/headlines.csv
	@echo
	$(BIN)/bestarm analyze examples/data/exposures.csv --events examples/data/events.csv --window 7d --funnel view,cart,purchase
	@echo
	$(BIN)/bestarm simulate 10% 15% 20% 25% 30% 35% 45% 60% --trials 240 --cost 1 --policy even,thompson

shop: $(VENV)/.serve
	$(BIN)/python examples/shop/run.py

test: $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/zensical build --strict

wheel:
	PYTHON=$(PYTHON) .ci/check-install

pictures: $(VENV)/.test $(VENV)/.mcmc
	cd docs/img && for script in ../../examples/*.py; do $(abspath $(BIN))/python $$script || exit; done
	$(BIN)/python tests/screenshot.py
	$(BIN)/python tests/test_docs.py

bench: $(VENV)/.bench
	for name in analyze events streaming stats planning bandits targeting service width policies error_rates; do $(BIN)/python benchmarks/$$name.py || exit; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bestarm needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

# Any other such file stands for the extra of its name.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@
