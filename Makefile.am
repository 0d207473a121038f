WARNINGS = -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers $(WERROR)

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/sdk \
	$(CJSON_CFLAGS) $(CURL_CFLAGS) $(EVENT_CFLAGS) $(CRYPTO_CFLAGS) $(HS_CFLAGS) $(TOML_CFLAGS) \
	$(ARCHIVE_CFLAGS) $(FYAML_CFLAGS) $(CHECK_CFLAGS) -DSOURCE_DIR='"$(srcdir)"' \
	-DPLUGIN_DIR_FROM_BIN='"$(plugin_dir_from_bin)"' -DMANIFEST_DIR_FROM_BIN='"$(manifest_dir_from_bin)"'
# No fused multiply-add, so that a verifier on another processor computes the same bits.
AM_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -ffp-contract=off -pthread \
	$(WARNINGS) -Wmissing-prototypes $(GCC_WARNINGS) $(SANITIZERS)
AM_CXXFLAGS = -std=c++17 $(WARNINGS) $(SANITIZERS)
AM_LDFLAGS = -pthread -Wl,--as-needed

SDK = sdk/libfakrun.a $(CJSON_LIBS) $(CURL_LIBS) $(EVENT_LIBS) $(CRYPTO_LIBS) -lm
# A rung is a plain shared object that resolves nothing from fakrun, so it needs no libtool.
AS_RUNG = $(AM_LDFLAGS) -shared -Wl,--no-undefined
LDADD = $(SDK)

plugindir = $(libdir)/fakrun
plugin_dir_from_bin := $(shell realpath -ms --relative-to='$(bindir)' '$(plugindir)')
plugin_PROGRAMS =
check_PROGRAMS =
CLEANFILES =

manifestdir = $(pkgdatadir)/manifests
manifest_dir_from_bin := $(shell realpath -ms --relative-to='$(bindir)' '$(manifestdir)')
dist_manifest_DATA = manifests/demo.toml manifests/endpoint.toml manifests/glm52-vllm.toml \
	manifests/engines.toml manifests/gateways.toml manifests/vllm.toml manifests/sample-prompts.jsonl \
	manifests/llmd-kubernetes.toml \
	manifests/llama-cpp.toml manifests/agent-policy.json manifests/demo-difficulty.json \
	manifests/swebench-fixture.toml manifests/fixture-replies.jsonl manifests/glm52-llmd-h200.toml
recipedir = $(manifestdir)/recipes
dist_recipe_DATA = manifests/recipes/glm52-h200-stp.yaml manifests/recipes/glm52-h200-mtp.yaml \
	manifests/recipes/cpu-stp.yaml manifests/recipes/cpu-mtp.yaml
dist_doc_DATA = README.md LICENSE
manualdir = $(docdir)/docs
dist_manual_DATA = docs/evidence.md docs/glossary.md \
	docs/answers.md docs/diagnosis.md docs/export.md docs/kubernetes.md \
	docs/architecture.md docs/battery.md docs/commands.md docs/contributing.md \
	docs/dsa.md docs/floors.md docs/install.md docs/limits.md docs/llmd.md docs/manifests.md \
	docs/metrics.md docs/options.md docs/performance.md docs/programs.md docs/publishing.md \
	docs/quoting.md docs/report.png docs/runs.md docs/sdk.md docs/servers.md docs/swebench.md \
	docs/capacity.md docs/frontier.md docs/matrix.md docs/sweep.md docs/traffic.md docs/vllm.md
guidedir = $(manualdir)/guides
dist_guide_DATA = \
	docs/guides/benchmark-a-server.md \
	docs/guides/compare-configurations.md \
	docs/guides/find-capacity.md \
	docs/guides/find-why-p99-is-bad.md \
	docs/guides/gate-ci.md \
	docs/guides/measure-a-gateway.md \
	docs/guides/publish-and-verify.md \
	docs/guides/replay-traffic.md \
	docs/guides/run-on-a-cluster.md \
	docs/guides/run-the-glm-battery.md \
	docs/guides/write-a-rung.md
EXTRA_DIST = .dockerignore tools/image/Containerfile tools/image/libraries \
	bootstrap tools/dsa-driver/Makefile tools/layers.py tools/lint tools/options.py \
	tools/smollm2_gguf.py tools/vllm-cpu/build.py tools/vllm-cpu/constraints.txt

.PHONY: docs
docs: $(bin_PROGRAMS) $(plugin_PROGRAMS)
	$(srcdir)/tools/options.py ./fakrun >$(srcdir)/docs/options.md

include sdk/local.mk
include sdk/rung/local.mk
include kernels/local.mk
include core/local.mk
include plugins/local.mk
include tools/install/local.mk
include tests/local.mk
include tests/fixtures/local.mk
include tests/fuzz/local.mk
include tools/bench/local.mk
