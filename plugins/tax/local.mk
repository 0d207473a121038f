plugin_PROGRAMS += plugins/tax.so
plugins_tax_so_LDFLAGS = $(AS_RUNG)
plugins_tax_so_SOURCES = \
	plugins/tax/baseline.c plugins/tax/cases.c plugins/tax/costs.c plugins/tax/throughput.c \
	plugins/tax/charts.c plugins/tax/emit.c plugins/tax/judge.c plugins/tax/load_figures.c \
	plugins/tax/measure.c plugins/tax/presentation.c plugins/tax/rows.c plugins/tax/rung.c \
	plugins/tax/samples.c plugins/tax/tax.h
