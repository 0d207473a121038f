check_PROGRAMS += bench/server bench/bare-reader bench/instant
bench_instant_SOURCES = bench/instant.c
bench_server_SOURCES = bench/server.c
bench_bare_reader_SOURCES = bench/bare_reader.c
EXTRA_DIST += bench/clients.py bench/dsa.py bench/floors.py bench/gateways.py bench/load.py \
	bench/verify.py

RUN_BENCH = FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 $(srcdir)/bench

# One after another, even under -j: each needs the machine to itself.
.PHONY: bench bench-dsa bench-floors bench-gateways bench-load bench-verify
bench:
	$(MAKE) bench-load
	$(MAKE) bench-verify
	$(MAKE) bench-floors
	$(MAKE) bench-dsa
	$(MAKE) bench-gateways

bench-load: all bench/server bench/bare-reader
	$(RUN_BENCH)/load.py $(BENCH_FLAGS)

bench-gateways: all bench/server bench/instant
	$(RUN_BENCH)/gateways.py

bench-verify: all
	$(RUN_BENCH)/verify.py

bench-floors: all
	$(RUN_BENCH)/floors.py

bench-dsa: all tests/dsa-driver
	FAKRUN_BUILD='$(abs_builddir)' PYTHONDONTWRITEBYTECODE=1 \
	    "$${FAKRUN_CACHE:-$$HOME/.cache/fakrun}/torch/bin/python" $(srcdir)/bench/dsa.py
