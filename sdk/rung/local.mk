sdk_libfakrun_a_SOURCES += sdk/rung/evidence.c
pkginclude_HEADERS += sdk/fakrun/evidence.h
