AC_PREREQ([2.69])
AC_INIT([fakrun], [0.1.0])
AC_CONFIG_SRCDIR([sdk/fakrun/rung.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Autoconf clears away core dumps with `rm -f core`, which would complain of the core/ folder.
rm() { if test "$[]1 $[]2" = "-f core"; then shift 2; set -- -f "$[]@"; fi; command rm "$[]@"; }

AC_PROG_CC
AC_PROG_CXX
dnl fak_json's %s takes NULL, which gcc would report. clang has no such warning to switch off.
AC_CHECK_DECL([__clang__], [], [AC_SUBST([GCC_WARNINGS], [-Wno-format-overflow])])
AC_PROG_RANLIB
: "${AR_FLAGS=cr}"
AC_SUBST([AR_FLAGS])
AC_SUBST([ARFLAGS], [$AR_FLAGS])
AM_PROG_AR
PKG_PROG_PKG_CONFIG

FAK_REQUIRE([CJSON], [libcjson >= 1.7.13], [libcjson-dev])
FAK_REQUIRE([CURL], [libcurl >= 7.85], [libcurl4-openssl-dev])
FAK_REQUIRE([EVENT], [libevent >= 2.1.12], [libevent-dev])
FAK_REQUIRE([CRYPTO], [libcrypto], [libssl-dev])
dnl Outside Debian, toml++ often comes as headers alone.
PKG_CHECK_MODULES([TOML], [tomlplusplus >= 3.3], [],
  [AC_LANG_PUSH([C++])
   AC_PREPROC_IFELSE([AC_LANG_SOURCE([@%:@include <toml++/impl/version.h>])], [],
     [FAK_REQUIRE([TOML], [tomlplusplus >= 3.3], [libtomlplusplus-dev])])
   AC_LANG_POP([C++])])
FAK_REQUIRE([ARCHIVE], [libarchive >= 3.4], [libarchive-dev])
dnl It has no pkg-config file.
AC_CHECK_HEADER([csv.h], [AC_SUBST([CSV_LIBS], [-lcsv])],
  [AC_MSG_ERROR([libcsv is missing. On Debian it is in libcsv-dev, which ./bootstrap installs.])])
FAK_OPTIONAL([HS], [libhs], [libvectorscan-dev], [the gateway, turntax, fanbench and swebench-floor])
dnl Its .pc leaves these out even where it is a static library.
HS_LIBS="$HS_LIBS -lstdc++ -lm"
FAK_OPTIONAL([FYAML], [libfyaml >= 0.7.12], [libfyaml-dev], [llmd])
FAK_OPTIONAL([CHECK], [check], [check], [the unit tests])
AC_ARG_VAR([NVCC], [the CUDA compiler; NVCC=no builds without the GPU's kernels])
AC_PATH_PROG([NVCC], [nvcc], [no], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])
AS_IF([test "$NVCC" = no || ! "$NVCC" --list-gpu-code 2>/dev/null | grep -q sm_90],
      [NVCC=no
       fak_left_out="$fak_left_out
  the dsa rung's CUDA kernels, for want of an nvcc that knows sm_90 (CUDA 11.8 or later)"])
AM_CONDITIONAL([HAVE_NVCC], [test "$NVCC" != no])
AC_CHECK_HEADER([simde/x86/avx512/dpbf16.h])
AM_CONDITIONAL([HAVE_SIMDE],
               [test "$ac_cv_header_simde_x86_avx512_dpbf16_h" = yes && test "$(uname -m)" = x86_64])
AC_SEARCH_LIBS([dlopen], [dl])
AC_PATH_PROGS([PYTEST], [pytest-3 pytest], [false])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [AC_SUBST([SANITIZERS],
                ["-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])])

AC_ARG_ENABLE([libfuzzer],
              [AS_HELP_STRING([--enable-libfuzzer], [build for `make fuzz', with CC=clang CXX=clang++])])
AS_IF([test "$enable_libfuzzer" = yes], [SANITIZERS="$SANITIZERS -fsanitize=fuzzer-no-link"])
AM_CONDITIONAL([WITH_LIBFUZZER], [test "$enable_libfuzzer" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
FAK_REPORT_LEFT_OUT
