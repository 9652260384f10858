# Builds the extension alone, for the server that PG_CONFIG belongs to: make install PG_CONFIG=/path/to/pg_config
# It needs only a C++20 compiler and the server's headers.
PG_CONFIG ?= pg_config

MODULE_big = flyball
OBJS = $(patsubst %.cpp,%.o,$(wildcard src/*.cpp))
EXTENSION = flyball
DATA = flyball--1.0.sql
PG_CPPFLAGS = -I../src -idirafter compat
PG_CXXFLAGS = -std=c++20 -fno-exceptions -fno-rtti -ffp-contract=off
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
