# The DSA kernels on their own, for a GPU node without fakrun's libraries: `make` needs only cc and
# nvcc, and without nvcc it builds the CPU's kernels alone. It builds in the folder that it is run in.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
TOP := $(HERE)../..
CFLAGS ?= -O2 -g -Wall
NVCC ?= $(shell command -v nvcc)
KERNELS := $(wildcard $(TOP)/kernels/dsa/*.* $(TOP)/kernels/dsa/*/*.*)

dsa-driver: $(HERE)main.c $(TOP)/plugins/dsa/memory.c $(KERNELS) $(if $(NVCC),dsa.fatbin)
	$(CC) -std=c11 -D_GNU_SOURCE -I$(TOP) $(if $(NVCC),-DDSA_FATBIN='"dsa.fatbin"') $(CFLAGS) \
	    -pthread -o $@ $(filter %.c,$^) $(LDFLAGS) -ldl -lm

dsa.fatbin: $(KERNELS)
	$(NVCC) -I$(TOP) -fatbin -arch=sm_90 -o $@ $(TOP)/kernels/dsa/cuda/kernels.cu
