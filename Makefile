BIN := .venv/bin
DEMO := runs/demo
# uv finds or downloads the Python in .python-version. Any python3 can install uv.
UV := .uv/bin/uv

.PHONY: install install-dev quickstart demo test test-quick test-install lint benchmark
install: .venv/installed
install-dev: .venv/installed-dev

$(UV):
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv

.venv/installed: pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --python .venv --editable ".[heic,web]"
	touch $@

# Separate, because the select extra brings PyTorch, which is several gigabytes.
.venv/installed-dev: .venv/installed
	$(UV) pip install --quiet --python .venv --editable ".[dev,heic,onnx,select,web]"
	touch $@

quickstart: install
	$(BIN)/inpaint --image=data/photos/snail.jpg --mask=data/masks/snail.png --output=$(DEMO)/snail.jpg --overwrite
	@echo "Open $(DEMO)/snail.jpg"

demo: quickstart
	$(BIN)/inpaint-train --flagfile=demo.flags --run_dir=$(DEMO)/run
	$(BIN)/inpaint-export --model=$(DEMO)/run --export_dir=$(DEMO)/export
	@echo "Run: $(BIN)/tensorboard --logdir=$(DEMO)/run"

test: install-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

test-quick: install-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m "not slow"

test-install: | $(UV)
	.ci/test_install $(UV)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install-dev
	$(BIN)/python -m benchmarks
