check_PROGRAMS += tools/bench/server tools/bench/bare-reader tools/bench/instant
tools_bench_instant_SOURCES = tools/bench/instant.c
tools_bench_server_SOURCES = tools/bench/server.c tools/bench/streams.c tools/bench/streams.h
tools_bench_bare_reader_SOURCES = tools/bench/bare_reader.c
EXTRA_DIST += \
	tools/bench/clients.py tools/bench/dsa.py tools/bench/floors.py tools/bench/gateways.py \
	tools/bench/load.py tools/bench/trials.py tools/bench/verify.py

RUN_BENCH = FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 $(srcdir)/tools/bench

# One after another, even under -j: each needs the machine to itself.
.PHONY: bench bench-dsa bench-floors bench-gateways bench-load bench-verify
bench:
	$(MAKE) bench-load
	$(MAKE) bench-verify
	$(MAKE) bench-floors
	$(MAKE) bench-dsa
	$(MAKE) bench-gateways

bench-load: all tools/bench/server tools/bench/bare-reader
	$(RUN_BENCH)/load.py $(BENCH_FLAGS)

bench-gateways: all tools/bench/server tools/bench/instant
	$(RUN_BENCH)/gateways.py

bench-verify: all
	$(RUN_BENCH)/verify.py

bench-floors: all
	$(RUN_BENCH)/floors.py

bench-dsa: all tests/dsa-driver
	FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 \
	    "$${FAKRUN_CACHE:-$$HOME/.cache/fakrun}/torch/bin/python" $(srcdir)/tools/bench/dsa.py
